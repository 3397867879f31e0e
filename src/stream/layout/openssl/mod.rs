//! The program's `SSL` object behind safe methods.

mod bio;
mod origin;
mod shutdown;
mod table;

use core::cell::Cell;
use core::ffi::{c_int, c_long};
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::slice;

pub use table::RawSsl;
use table::{Bio, Table};

use crate::stream::{Bev, Side};
use crate::sys::{Errno, Fd, Result, sigpipe};

const BIO_CTRL_SET_CLOSE: c_int = 9;
const BIO_CTRL_PENDING: c_int = 10;
const BIO_CTRL_FLUSH: c_int = 11;
const BIO_CTRL_WPENDING: c_int = 13;
const BIO_C_GET_FD: c_int = 105;
const BIO_NOCLOSE: c_int = 0;
const SSL_CTRL_MODE: c_int = 33;
const SSL_MODE_ENABLE_PARTIAL_WRITE: c_long = 1;
const SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER: c_long = 2;
const SSL_RECEIVED_SHUTDOWN: c_int = 2;
const SSL_OP_IGNORE_UNEXPECTED_EOF: u64 = 1 << 7;
const SSL_ERROR_SSL: c_int = 1;
const SSL_ERROR_WANT_READ: c_int = 2;
const SSL_ERROR_WANT_WRITE: c_int = 3;
const SSL_ERROR_SYSCALL: c_int = 5;
const SSL_ERROR_ZERO_RETURN: c_int = 6;

const BUSY: Errno = Errno(libc::EBUSY);

/// Why a call made no progress.
#[derive(Clone, Copy)]
pub enum Stop {
    /// Call again once the carrier is ready for this.
    Needs(Side),
    /// The peer sends no more.
    Closed,
    /// The carrier failed.
    Carrier(Errno),
    /// The protocol failed, and the session is over.
    Protocol,
    /// One of the program's OpenSSL callbacks suspended the call.
    Suspended,
}

/// OpenSSL may call the program, which may call us, so the methods that change the session refuse to nest.
pub struct Ssl {
    api: Cell<&'static Table>,
    raw: NonNull<RawSsl>,
    owned: bool,
    busy: Cell<bool>,
    /// The carrier is another stream, so OpenSSL makes no system call for it.
    is_layered: Cell<bool>,
    /// An end of file counts as `close_notify`.
    pub allows_dirty_shutdown: Cell<bool>,
    /// Only for the program to read back: small extents always share a record.
    pub batches_writes: Cell<bool>,
    /// A stack. OpenSSL packs an error into 32 bits.
    errors: [Cell<u32>; 8],
    error_count: Cell<u8>,
}

impl Ssl {
    /// # Safety
    /// `raw` is null or a live `SSL`, which no other thread uses during a method. Unless it is `owned`,
    /// it stays live until [`Ssl::let_go`].
    pub unsafe fn new(raw: *mut RawSsl, owned: bool) -> Option<Self> {
        let raw = NonNull::new(raw)?;
        // SAFETY: the caller's promise.
        let api = unsafe { origin::of(raw) }?;
        let (busy, is_layered, allows_dirty_shutdown, errors, error_count) = Default::default();
        Some(Self {
            api: Cell::new(api),
            raw,
            owned,
            busy,
            is_layered,
            allows_dirty_shutdown,
            batches_writes: Cell::new(false),
            errors,
            error_count,
        })
    }

    /// From now on the program may free a session that is not owned, and no method reaches it.
    pub(crate) fn let_go(&self) {
        if !self.owned {
            self.api.set(&table::INERT);
        }
    }

    pub fn as_ptr(&self) -> *mut RawSsl {
        self.raw.as_ptr()
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy.get()
    }

    /// Lets a write return after one record, and be repeated from another address.
    pub(crate) fn allow_partial_writes(&self) {
        let modes = SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER;
        // SAFETY: the object is live.
        unsafe { (self.api.get().SSL_ctrl)(self.as_ptr(), SSL_CTRL_MODE, modes, ptr::null_mut()) };
    }

    /// The descriptor that the program gave the session, if any, which OpenSSL will then not close.
    pub(crate) fn take_over_fd(&self) -> Option<Fd> {
        // SAFETY: the object is live, and owns the BIO. Neither command needs a pointer.
        unsafe {
            let bio = NonNull::new((self.api.get().SSL_get_wbio)(self.as_ptr()))?.as_ptr();
            let fd = (self.api.get().BIO_ctrl)(bio, BIO_C_GET_FD, 0, ptr::null_mut());
            let fd = c_int::try_from(fd).ok().filter(|&fd| fd >= 0)?;
            (self.api.get().BIO_ctrl)(bio, BIO_CTRL_SET_CLOSE, BIO_NOCLOSE.into(), ptr::null_mut());
            Some(Fd(fd))
        }
    }

    pub(crate) fn use_fd(&self, fd: Fd) -> Result<()> {
        // SAFETY: no memory is involved.
        self.use_bio(|| unsafe { (self.api.get().BIO_new_socket)(fd.0, BIO_NOCLOSE) })
    }

    pub(crate) fn use_stream(&self, stream: &Bev) -> Result<()> {
        self.is_layered.set(true);
        self.use_bio(|| bio::new(self.api.get(), stream))
    }

    fn use_bio(&self, make: impl FnOnce() -> *mut Bio) -> Result<()> {
        self.guarded(|| {
            let bio = NonNull::new(make()).ok_or(Errno::NOMEM)?.as_ptr();
            // SAFETY: both are live. Given twice, a BIO hands over one reference.
            unsafe { (self.api.get().SSL_set_bio)(self.as_ptr(), bio, bio) };
            Ok(())
        })?
    }

    /// Forgets the connection, and prepares the first handshake of another.
    pub(crate) fn reset(&self, accepting: bool) -> Result<()> {
        let choose = if accepting {
            self.api.get().SSL_set_accept_state
        } else {
            self.api.get().SSL_set_connect_state
        };
        // SAFETY: the object is live.
        self.guarded(|| unsafe {
            if (self.api.get().SSL_clear)(self.as_ptr()) == 0 {
                self.collect_errors();
                return Err(Errno::INVAL);
            }
            choose(self.as_ptr());
            Ok(())
        })?
    }

    /// Asks for a new handshake, where the protocol and the options allow one.
    pub(crate) fn renegotiate(&self) -> Result<()> {
        // SAFETY: the object is live.
        self.guarded(|| unsafe {
            if (self.api.get().SSL_renegotiate)(self.as_ptr()) == 0 {
                (self.api.get().ERR_clear_error)();
            }
        })
    }

    pub(crate) fn is_in_handshake(&self) -> bool {
        // SAFETY: the object is live.
        unsafe { (self.api.get().SSL_in_init)(self.as_ptr()) != 0 }
    }

    pub(crate) fn has_open_record(&self) -> bool {
        // SAFETY: the object is live.
        unsafe { (self.api.get().SSL_pending)(self.as_ptr()) > 0 }
    }

    /// Whether OpenSSL holds input, which may be only part of a record.
    pub(crate) fn holds_input(&self) -> bool {
        // SAFETY: the object is live.
        unsafe { (self.api.get().SSL_has_pending)(self.as_ptr()) != 0 }
    }

    /// The bytes that the carrier has read and written so far.
    pub(crate) fn traffic(&self) -> [u64; 2] {
        let (api, ssl) = (self.api.get(), self.as_ptr());
        // SAFETY: the object is live, and both counters take a null BIO.
        unsafe {
            [
                (api.BIO_number_read)((api.SSL_get_rbio)(ssl)),
                (api.BIO_number_written)((api.SSL_get_wbio)(ssl)),
            ]
        }
    }

    pub(crate) fn handshake(&self) -> core::result::Result<(), Stop> {
        // SAFETY: the object is live.
        self.attempt(|ssl| unsafe { (self.api.get().SSL_do_handshake)(ssl) }).map(drop)
    }

    /// Decrypts the next record unless one is open, and returns how much of it [`Ssl::read`] can give.
    pub(crate) fn open_record(&self) -> core::result::Result<usize, Stop> {
        let mut first = 0u8;
        // SAFETY: the object is live, and `first` has room for one byte.
        self.attempt(|ssl| unsafe {
            // After a quiet shutdown a peek fails too, but leaves the reason of the call before it.
            let has_ended = (self.api.get().SSL_get_shutdown)(ssl) & SSL_RECEIVED_SHUTDOWN != 0;
            let look = if has_ended { self.api.get().SSL_read } else { self.api.get().SSL_peek };
            match look(ssl, (&raw mut first).cast(), 1) {
                1 => (self.api.get().SSL_pending)(ssl).max(1),
                failure => failure,
            }
        })
    }

    /// Takes bytes from the record that was just opened. Even that can stop, if OpenSSL begins a
    /// renegotiation that was waiting for its input to run out.
    pub(crate) fn read<'a>(&self, room: &'a mut [MaybeUninit<u8>]) -> core::result::Result<&'a [u8], Stop> {
        let (api, ssl) = (self.api.get(), self.as_ptr());
        let (start, size) = (room.as_mut_ptr(), c_int::try_from(room.len()).unwrap_or(c_int::MAX));
        // SAFETY: the object is live, `room` is writable for `size` bytes, and OpenSSL wrote `count` of them.
        let read = || unsafe {
            match (api.SSL_read)(ssl, start.cast(), size) {
                count @ 1.. => Ok(slice::from_raw_parts(start.cast(), count as usize)),
                failure => Err(self.classify(failure)),
            }
        };
        // SAFETY: the object is live.
        let may_write = self.is_in_handshake() || unsafe { (api.SSL_renegotiate_pending)(ssl) } != 0;
        let outcome = if may_write { self.guarded_write(read) } else { self.guarded(read) };
        outcome.unwrap_or(Err(Stop::Suspended))
    }

    /// After [`Stop::Needs`], the next call must bring the same bytes, and no more.
    pub(crate) fn write(&self, bytes: &[u8]) -> core::result::Result<usize, Stop> {
        let size = c_int::try_from(bytes.len()).unwrap_or(c_int::MAX);
        // SAFETY: the object is live, and `bytes` is readable for `size` bytes.
        self.attempt(|ssl| unsafe { (self.api.get().SSL_write)(ssl, bytes.as_ptr().cast(), size) })
    }

    /// Makes a `call` whose result `SSL_get_error` explains.
    fn attempt(&self, call: impl FnOnce(*mut RawSsl) -> c_int) -> core::result::Result<usize, Stop> {
        let (api, ssl) = (self.api.get(), self.as_ptr());
        // SAFETY: the object is live.
        let outcome = self.guarded_write(|| unsafe {
            // `SSL_get_error` would blame the call for whatever the thread's queue holds.
            if (api.ERR_peek_error)() != 0 {
                (api.ERR_clear_error)();
            }
            // Without this option an end of file is fatal, and no reply could follow it.
            let lenient = self.allows_dirty_shutdown.get()
                && !api.is_before_3()
                && (api.SSL_get_options)(ssl) & SSL_OP_IGNORE_UNEXPECTED_EOF == 0;
            if lenient {
                (api.SSL_set_options)(ssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
            }
            Errno(0).set();
            let outcome = match call(ssl) {
                count @ 1.. => Ok(count as usize),
                failure => Err(self.classify(failure)),
            };
            if lenient {
                (api.SSL_clear_options)(ssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
            }
            outcome
        });
        outcome.unwrap_or(Err(Stop::Suspended))
    }

    /// No other call of OpenSSL may come between this and the one that gave `result`.
    fn classify(&self, result: c_int) -> Stop {
        let errno = Errno::last();
        // SAFETY: the object is live.
        let code = unsafe { (self.api.get().SSL_get_error)(self.as_ptr(), result) };
        let stop = match code {
            SSL_ERROR_WANT_READ => return Stop::Needs(Side::Read),
            SSL_ERROR_WANT_WRITE => return Stop::Needs(Side::Write),
            SSL_ERROR_ZERO_RETURN => return Stop::Closed,
            // How 1.1.1 tells of an end of file, which its session survives.
            SSL_ERROR_SYSCALL
                if errno.0 == 0 && self.allows_dirty_shutdown.get() && self.api.get().is_before_3() =>
            {
                return Stop::Closed;
            }
            SSL_ERROR_SYSCALL => Stop::Carrier(errno),
            SSL_ERROR_SSL => Stop::Protocol,
            _ => Stop::Suspended,
        };
        self.keep_error(code.cast_unsigned());
        self.collect_errors();
        stop
    }

    /// Empties the thread's error queue onto our stack.
    fn collect_errors(&self) {
        // SAFETY: no memory of ours is involved.
        while let error @ 1.. = unsafe { (self.api.get().ERR_get_error)() } {
            self.keep_error(error as u32);
        }
    }

    /// On a full stack, the newest error replaces the one before it.
    fn keep_error(&self, error: u32) {
        let index = usize::from(self.error_count.get()).min(self.errors.len() - 1);
        self.errors[index].set(error);
        self.error_count.set(index as u8 + 1);
    }

    /// The newest error that has not been taken.
    pub fn take_error(&self) -> Option<u32> {
        let index = self.error_count.get().checked_sub(1)?;
        self.error_count.set(index);
        self.errors.get(usize::from(index)).map(Cell::get)
    }

    /// [`Ssl::guarded`] for a call that may write. OpenSSL passes over some failed writes, such as an alert's.
    fn guarded_write<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        self.guarded(|| if self.is_layered.get() { work() } else { sigpipe::suppressed(work, |_| true) })
    }

    fn guarded<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        if self.busy.replace(true) {
            return Err(BUSY);
        }
        let result = work();
        self.busy.set(false);
        Ok(result)
    }
}

impl Drop for Ssl {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the object is ours, and this is its last use.
            unsafe { (self.api.get().SSL_free)(self.as_ptr()) }
        }
    }
}
