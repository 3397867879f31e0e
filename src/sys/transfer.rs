//! Moving bytes between memory, files and sockets.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::slice;

use super::{Errno, Fd, Result, check, check_size, large_files, sigpipe};

/// How many parts one gathering write takes.
const MOST_PARTS: usize = 128;

/// Which calls move a descriptor's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    /// `read` and `write`.
    File,
    /// `recv` and `send`, which raises no `SIGPIPE`.
    Socket,
    /// The same, and they never wait, even on a blocking socket.
    SocketAtOnce,
}

impl Calls {
    fn flags(self) -> c_int {
        if self == Self::SocketAtOnce { libc::MSG_DONTWAIT } else { 0 }
    }

    /// Whether `errno` says that only [`Calls::File`] will do: it is no socket, or a sandbox forbids the call.
    pub fn refused(self, errno: Errno) -> bool {
        self != Self::File && matches!(errno.0, libc::ENOTSOCK | libc::ENOSYS | libc::EPERM)
    }
}

impl Fd {
    /// Reads into memory that need not be initialised, and returns the part that now is.
    #[inline]
    pub fn read_uninit(self, into: &mut [MaybeUninit<u8>], calls: Calls) -> Result<&[u8]> {
        let (start, len) = (into.as_mut_ptr().cast(), into.len());
        // SAFETY: `into` is writable for its length.
        let count = check_size(unsafe {
            match calls {
                Calls::File => libc::read(self.0, start, len),
                _ => libc::recv(self.0, start, len, calls.flags()),
            }
        })?;
        // SAFETY: the kernel wrote that many bytes.
        Ok(unsafe { slice::from_raw_parts(into.as_ptr().cast(), count.min(len)) })
    }

    #[inline]
    pub fn write_with(self, bytes: &[u8], calls: Calls) -> Result<usize> {
        if calls == Calls::File {
            return self.write(bytes);
        }
        let flags = calls.flags() | libc::MSG_NOSIGNAL;
        // SAFETY: `bytes` is readable for its length.
        check_size(unsafe { libc::send(self.0, bytes.as_ptr().cast(), bytes.len(), flags) })
    }

    /// Reads at `offset`, leaving the file position alone.
    pub fn read_at(self, into: &mut [u8], offset: i64) -> Result<usize> {
        // SAFETY: `into` is writable for its length.
        check_size(unsafe { large_files::pread(self.0, into.as_mut_ptr().cast(), into.len(), offset) })
    }

    /// Writes as many of `parts` as one call takes. Returns the bytes written, and the bytes offered.
    pub fn write_parts<'a>(
        self,
        parts: impl Iterator<Item = &'a [u8]>,
        calls: Calls,
    ) -> Result<(usize, usize)> {
        let mut vectors = [MaybeUninit::<libc::iovec>::uninit(); MOST_PARTS];
        let (mut count, mut offered) = (0, 0);
        for (vector, part) in vectors.iter_mut().zip(parts) {
            vector.write(libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() });
            count += 1;
            offered += part.len();
        }
        // SAFETY: the first `count` vectors are initialised, and describe readable memory. A message of
        // zeros has no address and no control data.
        let written = check_size(unsafe {
            if calls == Calls::File {
                libc::writev(self.0, vectors.as_ptr().cast(), count)
            } else {
                let mut message: libc::msghdr = core::mem::zeroed();
                (message.msg_iov, message.msg_iovlen) = (vectors.as_mut_ptr().cast(), count as _);
                libc::sendmsg(self.0, &message, calls.flags() | libc::MSG_NOSIGNAL)
            }
        })?;
        Ok((written, offered))
    }

    /// Sends up to `count` bytes of `file` from `offset`, without copying them through the process. A file
    /// that ends before `offset` is `EIO`. Only a pipe raises `SIGPIPE`.
    pub fn send_file(self, file: Self, mut offset: i64, count: usize) -> Result<usize> {
        let sent = sigpipe::suppressed(
            // SAFETY: `offset` is writable.
            || check_size(unsafe { large_files::sendfile(self.0, file.0, &mut offset, count) }),
            // The call makes several writes, so a short count can hide an `EPIPE`.
            |&sent| sent != Ok(count) && sent != Err(Errno::AGAIN) && self.medium() != Medium::File,
        );
        if sent == Ok(0) && count > 0 { Err(Errno(libc::EIO)) } else { sent }
    }

    /// What kind of file this is, as far as writing goes.
    pub fn medium(self) -> Medium {
        Errno::preserved(|| match self.socket_option(libc::SO_PROTOCOL) {
            Ok(libc::IPPROTO_TCP) => Medium::Tcp,
            Err(Errno(libc::ENOTSOCK)) => Medium::File,
            _ if self.socket_option(libc::SO_TYPE) == Ok(libc::SOCK_STREAM) => Medium::OtherStream,
            _ => Medium::Packets,
        })
    }

    pub fn size(self) -> Result<FileSize> {
        let mut status = MaybeUninit::<large_files::stat>::uninit();
        // SAFETY: fstat fills `status` when it succeeds.
        let status =
            unsafe { check(large_files::fstat(self.0, status.as_mut_ptr())).map(|_| status.assume_init()) }?;
        Ok(FileSize { bytes: status.st_size, is_regular: status.st_mode & libc::S_IFMT == libc::S_IFREG })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Tcp,
    OtherStream,
    /// A socket that keeps the bounds of messages, or that will not say.
    Packets,
    /// No socket.
    File,
}

pub struct FileSize {
    pub bytes: i64,
    /// Devices have bytes, but report a size of zero.
    pub is_regular: bool,
}
