//! `struct bufferevent`, and calls to the program's bufferevent callbacks and filters.

pub mod listener;
pub mod openssl;

use core::cell::Cell;
use core::ffi::{c_int, c_short, c_void};
use core::ptr;

use libc::timeval;

use super::Bev;
use crate::buffer::Buffer;
use crate::engine::call::{Callback, Handler, Signature, enter};
use crate::engine::lock::Guard;
use crate::event::{Base, StreamWatch};
use crate::mem::cell::cloned;
use crate::mem::{AnyWeak, Shared};
use crate::sys::Errno;

pub type OnData = fn(Bev);
pub type OnEvent = fn(Bev, c_short);
pub type DataFn = Option<<OnData as Signature>::Function>;
pub type EventFn = Option<<OnEvent as Signature>::Function>;

const _: () = assert!(size_of::<Fields>() == 49 * size_of::<usize>());

#[derive(Default)]
#[repr(C)]
pub struct Watermark {
    pub low: Cell<usize>,
    /// Zero means no limit.
    pub high: Cell<usize>,
}

/// The public start of a stream. Programs read and write these fields, so nothing caches them.
/// Each array holds the value for reading, then the one for writing.
#[repr(C)]
pub struct Fields {
    pub base: Cell<Option<Shared<Base>>>,
    /// Keeps the block behind `arg` for a Rust handler. C sees the opaque `be_ops` here.
    handler: Cell<AnyWeak>,
    pub watches: [StreamWatch; 2],
    pub buffers: [Cell<*const Buffer>; 2],
    pub watermarks: [Watermark; 2],
    on_data: [Cell<DataFn>; 2],
    on_event: Cell<EventFn>,
    arg: Cell<*mut c_void>,
    pub timeouts: [Cell<timeval>; 2],
    pub enabled: Cell<c_short>,
}

/// The watches go first, since they need their base and do not hold it.
#[cfg(target_pointer_width = "32")]
impl Drop for Fields {
    fn drop(&mut self) {
        // SAFETY: these are never bound.
        self.watches = unsafe { [StreamWatch::for_stream(), StreamWatch::for_stream()] };
    }
}

impl Fields {
    pub fn new(base: Option<Shared<Base>>) -> Self {
        Self {
            base: Cell::new(base),
            handler: Cell::default(),
            // SAFETY: a stream binds its watches to itself, and gives them no base but the one in `base`.
            watches: unsafe { [StreamWatch::for_stream(), StreamWatch::for_stream()] },
            buffers: Default::default(),
            watermarks: Default::default(),
            on_data: Default::default(),
            on_event: Cell::default(),
            arg: Cell::default(),
            timeouts: [const { Cell::new(timeval { tv_sec: 0, tv_usec: 0 }) }; 2],
            enabled: Cell::new(0),
        }
    }

    pub fn callbacks(&self) -> ([DataFn; 2], EventFn, *mut c_void) {
        (self.on_data.each_ref().map(Cell::get), self.on_event.get(), self.arg.get())
    }

    /// # Safety
    /// Each function may be called with the stream and `arg` until it is replaced.
    pub unsafe fn set_callbacks(&self, [read, write]: [DataFn; 2], event: EventFn, arg: *mut c_void) {
        self.on_data[0].set(read);
        self.on_data[1].set(write);
        self.on_event.set(event);
        self.arg.set(arg);
    }

    pub fn clear_callbacks(&self) {
        // SAFETY: there is no function to call.
        unsafe { self.set_callbacks([None; 2], None, ptr::null_mut()) }
    }

    /// Makes callbacks of the handlers of one owner. A program may save them, set its own, and call the saved ones.
    pub fn set_handlers(&self, data: [Option<Handler<OnData>>; 2], event: Handler<OnEvent>) {
        let (event, argument, link) = event.into_parts();
        let data = data.map(|handler| Some(handler.filter(|it| it.argument() == argument)?.into_parts().0));
        // SAFETY: the functions all take this argument, while the link is kept.
        unsafe { self.set_callbacks(data, Some(event), argument) };
        self.handler.set(link);
    }

    pub fn is_handled_by<T>(&self, owner: &Shared<T>) -> bool {
        self.arg.get() == owner.as_ptr().cast()
    }

    #[inline]
    pub fn has_data_callback(&self, index: usize) -> bool {
        self.on_data[index].get().is_some()
    }

    pub fn has_event_callback(&self) -> bool {
        self.on_event.get().is_some()
    }

    /// Runs `call` with `unlock` given up. Another thread may replace the handler meanwhile.
    #[inline(always)]
    fn call_out(&self, unlock: Option<&mut Guard<'_>>, call: impl FnOnce()) {
        let Some(guard) = unlock else { return call() };
        let _link = cloned(&self.handler);
        guard.unlocked(call);
    }
}

impl Bev {
    /// Calls the read (0) or write (1) callback, if there is one.
    #[inline]
    pub(super) fn call_data_callback(&self, index: usize, unlock: Option<&mut Guard<'_>>) {
        // SAFETY: whoever set the callback vouched for it, and it is called at once.
        let callback =
            unsafe { Callback::<OnData>::new(self.fields.on_data[index].get(), self.fields.arg.get()) };
        callback.inspect(|callback| self.fields.call_out(unlock, || callback.call(self)));
    }

    /// Calls the event callback, if there is one, with `errno` set.
    pub(super) fn call_event_callback(&self, what: c_short, errno: Errno, unlock: Option<&mut Guard<'_>>) {
        // SAFETY: whoever set the callback vouched for it, and it is called at once.
        let callback = unsafe { Callback::<OnEvent>::new(self.fields.on_event.get(), self.fields.arg.get()) };
        let Some(callback) = callback else { return };
        self.fields.call_out(unlock, || {
            errno.set();
            callback.call(self, what);
        });
    }
}

pub type FilterFn =
    Option<unsafe extern "C" fn(*mut Buffer, *mut Buffer, isize, c_int, *mut c_void) -> c_int>;

/// A program's input and output filters, and their context.
pub struct Filters {
    functions: [Cell<FilterFn>; 2],
    free: Cell<Option<unsafe extern "C" fn(*mut c_void)>>,
    context: *mut c_void,
}

impl Filters {
    /// # Safety
    /// The filters may be called with `context` until `free` has been, once.
    pub unsafe fn new(
        functions: [FilterFn; 2],
        free: Option<unsafe extern "C" fn(*mut c_void)>,
        context: *mut c_void,
    ) -> Self {
        Self { functions: functions.map(Cell::new), free: Cell::new(free), context }
    }

    /// What the input (0) or output (1) filter returns, if there is one.
    pub fn call(&self, index: usize, from: &Buffer, to: &Buffer, limit: isize, mode: c_int) -> Option<c_int> {
        let call = self.functions[index].get()?;
        let [from, to] = [from, to].map(|buffer| ptr::from_ref(buffer).cast_mut());
        // SAFETY: the promise of `new`; the context is not freed yet.
        Some(enter(call as usize, || unsafe { call(from, to, limit, mode, self.context) }))
    }

    /// Whether the output filter needs nothing that the program frees by itself.
    pub fn outlive_their_user(&self) -> bool {
        self.free.get().is_some() || self.context.is_null() || self.functions[1].get().is_none()
    }

    pub fn free_context(&self) {
        self.functions.iter().for_each(|function| function.set(None));
        if let Some(free) = self.free.take() {
            // SAFETY: the promise of `new`; this is the only call.
            unsafe { free(self.context) }
        }
    }
}
