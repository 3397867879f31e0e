//! `struct bufferevent`, and calls to the program's bufferevent callbacks and filters.

pub mod listener;
pub mod openssl;

use core::cell::Cell;
use core::ffi::{c_int, c_short, c_void};
use core::ptr;

use libc::timeval;

use crate::engine::call::{enter, stateless};
use crate::mem::{AnyWeak, Shared};
use crate::probe as profile;

pub type DataFn<S> = Option<unsafe extern "C" fn(*mut S, *mut c_void)>;
pub type EventFn<S> = Option<unsafe extern "C" fn(*mut S, c_short, *mut c_void)>;

#[derive(Default)]
#[repr(C)]
pub struct Watermark {
    pub low: Cell<usize>,
    /// Zero means no limit.
    pub high: Cell<usize>,
}

/// The public start of a stream `S`. Programs read and write these fields, so nothing caches them.
/// Each array holds the value for reading, then the one for writing.
#[repr(C)]
pub struct Fields<S, Base, Watch, Buffer> {
    pub base: Cell<Option<Shared<Base>>>,
    /// Keeps the block behind `arg` for a Rust handler. C sees the opaque `be_ops` here.
    handler: Cell<AnyWeak>,
    pub watches: [Watch; 2],
    pub buffers: [Cell<*const Buffer>; 2],
    pub watermarks: [Watermark; 2],
    on_data: [Cell<DataFn<S>>; 2],
    on_event: Cell<EventFn<S>>,
    arg: Cell<*mut c_void>,
    pub timeouts: [Cell<timeval>; 2],
    pub enabled: Cell<c_short>,
}

impl<S, Base, Watch, Buffer> Fields<S, Base, Watch, Buffer> {
    pub fn new(base: Option<Shared<Base>>, watches: [Watch; 2]) -> Self {
        Self {
            base: Cell::new(base),
            handler: Cell::default(),
            watches,
            buffers: Default::default(),
            watermarks: Default::default(),
            on_data: Default::default(),
            on_event: Cell::default(),
            arg: Cell::default(),
            timeouts: [const { Cell::new(timeval { tv_sec: 0, tv_usec: 0 }) }; 2],
            enabled: Cell::new(0),
        }
    }

    pub fn callbacks(&self) -> ([DataFn<S>; 2], EventFn<S>, *mut c_void) {
        (self.on_data.each_ref().map(Cell::get), self.on_event.get(), self.arg.get())
    }

    /// # Safety
    /// Each function may be called with the stream and `arg` until it is replaced.
    pub unsafe fn set_callbacks(&self, [read, write]: [DataFn<S>; 2], event: EventFn<S>, arg: *mut c_void) {
        self.on_data[0].set(read);
        self.on_data[1].set(write);
        self.on_event.set(event);
        self.arg.set(arg);
    }

    pub fn clear_callbacks(&self) {
        // SAFETY: there is no function to call.
        unsafe { self.set_callbacks([None; 2], None, ptr::null_mut()) }
    }

    /// Sets callbacks that run closures, which capture nothing, for as long as `owner` lives. A program
    /// may save them, set its own, and call the saved ones.
    pub fn set_handler<T, R, W, E>(
        &self,
        owner: &Shared<T>,
        read: Option<R>,
        write: Option<W>,
        event: Option<E>,
    ) where
        R: Fn(&Shared<T>, &Shared<S>) + Copy + 'static,
        W: Fn(&Shared<T>, &Shared<S>) + Copy + 'static,
        E: Fn(&Shared<T>, &Shared<S>, c_short) + Copy + 'static,
    {
        let data: [DataFn<S>; 2] =
            [read.map(|_| relay_data::<S, T, R> as _), write.map(|_| relay_data::<S, T, W> as _)];
        let event: EventFn<S> = event.map(|_| relay_event::<S, T, E> as _);
        data.into_iter().flatten().for_each(|relay| profile::exempt(relay as usize));
        event.into_iter().for_each(|relay| profile::exempt(relay as usize));
        // SAFETY: the relays expect a `T` whose block is allocated, which `handler` sees to.
        unsafe { self.set_callbacks(data, event, owner.as_ptr().cast()) };
        self.handler.set(owner.downgrade().erase());
    }

    pub fn is_handled_by<T>(&self, owner: &Shared<T>) -> bool {
        self.arg.get() == owner.as_ptr().cast()
    }

    /// The read (0) or write (1) callback as it is now, to be called with the lock held or not.
    #[inline]
    pub fn data_callback(
        &self,
        index: usize,
    ) -> Option<impl FnOnce(&Shared<S>) + use<S, Base, Watch, Buffer>> {
        let (call, arg) = (self.on_data[index].get()?, self.arg.get());
        // SAFETY: whoever set the callback vouched for this call.
        Some(move |stream: &Shared<S>| enter(call as usize, || unsafe { call(stream.as_ptr(), arg) }))
    }

    #[inline]
    pub fn event_callback(&self) -> Option<impl FnOnce(&Shared<S>, c_short) + use<S, Base, Watch, Buffer>> {
        let (call, arg) = (self.on_event.get()?, self.arg.get());
        Some(move |stream: &Shared<S>, what| {
            // SAFETY: whoever set the callback vouched for this call.
            enter(call as usize, || unsafe { call(stream.as_ptr(), what, arg) })
        })
    }
}

unsafe extern "C" fn relay_data<S, T, F>(stream: *mut S, owner: *mut c_void)
where
    F: Fn(&Shared<T>, &Shared<S>) + Copy + 'static,
{
    // SAFETY: `set_handler` was given an `F` and this owner, whose block the live stream keeps.
    unsafe {
        if let Some(owner) = Shared::try_retain_raw(owner.cast::<T>()) {
            stateless::<F>()(&owner, &Shared::borrow_raw(stream));
        }
    }
}

unsafe extern "C" fn relay_event<S, T, F>(stream: *mut S, what: c_short, owner: *mut c_void)
where
    F: Fn(&Shared<T>, &Shared<S>, c_short) + Copy + 'static,
{
    // SAFETY: `set_handler` was given an `F` and this owner, whose block the live stream keeps.
    unsafe {
        if let Some(owner) = Shared::try_retain_raw(owner.cast::<T>()) {
            stateless::<F>()(&owner, &Shared::borrow_raw(stream), what);
        }
    }
}

pub type FilterFn<B> = Option<unsafe extern "C" fn(*mut B, *mut B, isize, c_int, *mut c_void) -> c_int>;

/// A program's input and output filters over buffers `B`, and their context.
pub struct Filters<B> {
    functions: [Cell<FilterFn<B>>; 2],
    free: Cell<Option<unsafe extern "C" fn(*mut c_void)>>,
    context: *mut c_void,
}

impl<B> Filters<B> {
    /// # Safety
    /// The filters may be called with `context` until `free` has been, once.
    pub unsafe fn new(
        functions: [FilterFn<B>; 2],
        free: Option<unsafe extern "C" fn(*mut c_void)>,
        context: *mut c_void,
    ) -> Self {
        Self { functions: functions.map(Cell::new), free: Cell::new(free), context }
    }

    /// What the input (0) or output (1) filter returns, if there is one.
    pub fn call(&self, index: usize, from: &B, to: &B, limit: isize, mode: c_int) -> Option<c_int> {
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
