//! The watchers that the library keeps inside other structs. They are ordinary ones, with a callback in Rust.

use core::ffi::{c_int, c_short, c_void};
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Base, EventCallback, Handle, Kind, ev_embed, ev_io, ev_timer, ev_watcher};
use crate::engine::call::enter;
use crate::ev::{Events, Loop};
use crate::mem::Shared;
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::probe;
use crate::sys::Result;

/// A struct with watchers inside.
pub trait Composite: Sized {
    /// The callback of each of them. It leaves running the program to the step that it returns.
    fn on_part<'t>(
        owner: &'t Loop<'t>,
        whole: Handle<'t, Self>,
        part: Handle<'t, ev_watcher>,
        events: Events,
    ) -> Option<LastStep<'t>>;
}

/// What ends a part's callback, and may free any watcher.
pub enum LastStep<'t> {
    Reply(Reply, Events),
    Sweep(Handle<'t, ev_embed>),
    /// Free these watchers if they are stopped, and reply.
    End(Handle<'t, Once>, Events),
}

impl<'t, W: Composite> Handle<'t, W> {
    /// The watcher that `field` finds in this struct, with [`Composite::on_part`] for its callback.
    pub fn part<P: Kind>(self, field: fn(&W) -> &P) -> Handle<'t, P> {
        let part = Handle(NonNull::from(field(&self)), PhantomData);
        probe::exempt(run_part::<W> as *const () as usize);
        part.base().data.set(self.0.as_ptr().cast());
        part.base().cb.set(Some(run_part::<W>));
        part
    }
}

/// # Safety
/// As for any callback; `part` was set up by [`Handle::part`] in a `W`.
unsafe extern "C" fn run_part<W: Composite>(base: *const c_void, part: *mut ev_watcher, events: c_int) {
    // SAFETY: the caller's promise. The last step is the last use of what is borrowed.
    unsafe {
        let (owner, part) = (Base::open(base.cast()), Handle::from_ptr(part));
        match W::on_part(owner, Handle::from_ptr(part.data.get().cast()), part, Events(events)) {
            None => {}
            Some(LastStep::Reply(reply, events)) => reply.call(events),
            Some(LastStep::Sweep(embed)) => _ = embed.sweep(),
            Some(LastStep::End(once, events)) => {
                let reply = once.reply;
                // Freed before the call, which may never return.
                if !once.is_in_use() {
                    owner.onces.0.remove(&Shared::retain_raw(once.0.as_ptr()));
                }
                reply.inspect(|reply| reply.call(events));
            }
        }
    }
}

/// The program's function that hears the outcome, with its argument.
#[derive(Clone, Copy)]
pub struct Reply(Function, *mut c_void);

#[derive(Clone, Copy)]
enum Function {
    Native(unsafe extern "C" fn(c_int, *mut c_void)),
    Emulated(EventCallback, c_int),
}

impl Reply {
    /// # Safety
    /// `function` may be called with `argument`.
    pub unsafe fn native(function: unsafe extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> Self {
        Self(Function::Native(function), argument)
    }

    /// # Safety
    /// `function` may be called with `fd` and `argument`.
    pub unsafe fn emulated(function: EventCallback, fd: c_int, argument: *mut c_void) -> Self {
        Self(Function::Emulated(function, fd), argument)
    }

    /// # Safety
    /// No watcher that is borrowed now is used afterwards.
    pub unsafe fn call(self, Events(events): Events) {
        // SAFETY: the promise of `native` or `emulated`.
        unsafe {
            match self.0 {
                Function::Native(function) => enter(function as usize, || function(events, self.1)),
                Function::Emulated(function, fd) => {
                    enter(function as usize, || function(fd, events as c_short, self.1))
                }
            }
        }
    }
}

/// The pair of watchers behind `ev_once`, which the loop itself owns.
pub struct Once {
    pub io: ev_io,
    pub timer: ev_timer,
    pub reply: Option<Reply>,
    link: Link<Self>,
}

impl Member for Once {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Handle<'_, Once> {
    fn is_in_use(self) -> bool {
        let parts = [self.part(|once| &once.io).base(), self.part(|once| &once.timer).base()];
        parts.iter().any(|part| part.is_active() || part.is_pending())
    }
}

#[derive(Default)]
pub struct Onces(pub(super) SharedList<Once>);

impl<'t> Loop<'t> {
    /// Makes the watchers of an `ev_once`, and keeps them if `start` starts any.
    pub(in crate::ev) fn add_once(
        &'t self,
        reply: Option<Reply>,
        start: impl for<'u> FnOnce(&'u Loop<'u>, Handle<'u, Once>) -> Result<()> + Send,
    ) -> Result<()> {
        let once = Shared::new(Once {
            io: ev_io::default(),
            timer: ev_timer::default(),
            reply,
            link: Link::default(),
        })?;
        // SAFETY: the watchers are set up, and are dropped only when the loop does not hold them.
        let handle = unsafe { Handle::from_ptr(once.as_ptr()) };
        let outcome = start(self, handle);
        if handle.is_in_use() {
            self.onces.0.push_back(once);
        }
        outcome
    }
}
