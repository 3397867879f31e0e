//! The `struct event` of libev's own event.h, which is built of watchers.

use core::cell::Cell;
use core::ffi::{c_int, c_short, c_void};
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Base, Handle, Reply, ev_io, ev_signal, ev_timer};
use crate::ev::Loop;

pub type EventCallback = unsafe extern "C" fn(c_int, c_short, *mut c_void);

#[allow(non_camel_case_types)]
#[derive(Default)]
#[repr(C)]
pub struct event {
    /// A union in C: an event waits for a descriptor or for a signal.
    pub iosig: ev_io,
    pub to: ev_timer,
    ev_base: Cell<*mut c_void>,
    ev_callback: Cell<Option<EventCallback>>,
    ev_arg: Cell<*mut c_void>,
    pub ev_fd: Cell<c_int>,
    pub ev_pri: Cell<c_int>,
    pub ev_res: Cell<c_int>,
    pub ev_flags: Cell<c_int>,
    pub ev_events: Cell<c_short>,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<event>() == 144);
const _: () = assert!(size_of::<ev_signal>() <= size_of::<ev_io>());

impl<'t> Handle<'t, event> {
    /// Makes an event, with all numbers zero, of memory that may hold anything.
    ///
    /// # Safety
    /// As for [`Handle::from_ptr`] and [`Handle::set_base`]; and `function` may be called with `argument`.
    pub unsafe fn create(
        place: *mut event,
        base: *mut Base,
        function: Option<EventCallback>,
        argument: *mut c_void,
    ) -> Self {
        let (ev_base, ev_callback, ev_arg) = (Cell::new(base.cast()), function.into(), argument.into());
        // SAFETY: the caller's promise.
        unsafe {
            place.write(event { ev_base, ev_callback, ev_arg, ..event::default() });
            Self::from_ptr(place)
        }
    }

    /// # Safety
    /// `base` is null, or a loop that lasts as long as the event is used.
    pub unsafe fn set_base(self, base: *mut Base) {
        self.ev_base.set(base.cast());
    }

    pub fn owner(self) -> Option<&'t Loop<'t>> {
        // SAFETY: the promise of `set_base`.
        NonNull::new(self.ev_base.get()).map(|base| unsafe { Base::open(base.as_ptr().cast()) })
    }

    pub fn signal_part(self) -> Handle<'t, ev_signal> {
        Handle(self.part(|event| &event.iosig).0.cast(), PhantomData)
    }

    pub fn callback(self) -> Option<EventCallback> {
        self.ev_callback.get()
    }

    pub fn reply(self) -> Option<Reply> {
        // SAFETY: the promise of `create`, which also binds a program that writes these fields.
        Some(unsafe { Reply::emulated(self.callback()?, self.ev_fd.get(), self.ev_arg.get()) })
    }
}
