//! How a base is set up: by the program's choices, and by the `EVENT_*` variables.

use core::ffi::{CStr, c_int};

use crate::engine::io::Backend;
use crate::engine::time::Span;
use crate::flags;
use crate::sys::env;

flags! {
    /// The `EV_FEATURE_*` flags.
    pub struct Features: c_int {
        const EDGE = 1;
        const CONSTANT_TIME = 2;
        const ANY_DESCRIPTOR = 4;
        const EARLY_CLOSE = 8;
    }
}

flags! {
    /// The `EVENT_BASE_FLAG_*` flags.
    pub struct Flags: c_int {
        const NO_LOCK = 0x01;
        const IGNORE_ENV = 0x02;
        const NO_CACHE_TIME = 0x08;
        const CHANGELIST = 0x10;
        const PRECISE_TIMER = 0x20;
        const NO_TIMERFD = 0x40;
        const SIGNALFD = 0x80;
    }
}

pub struct Method {
    pub name: &'static CStr,
    pub(super) backend: Backend,
    pub(super) features: Features,
    /// The variable that rules it out.
    veto: &'static CStr,
}

/// Best first.
pub static METHODS: [Method; 3] = [
    Method {
        name: c"epoll",
        backend: Backend::Epoll,
        features: Features::EDGE.union(Features::CONSTANT_TIME).union(Features::EARLY_CLOSE),
        veto: c"EVENT_NOEPOLL",
    },
    Method {
        name: c"poll",
        backend: Backend::Poll,
        features: Features::ANY_DESCRIPTOR.union(Features::EARLY_CLOSE),
        veto: c"EVENT_NOPOLL",
    },
    Method {
        name: c"select",
        backend: Backend::Select,
        features: Features::ANY_DESCRIPTOR,
        veto: c"EVENT_NOSELECT",
    },
];

/// When the loop breaks off a queue to poll again.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub time: Option<Span>,
    pub callbacks: usize,
    /// More urgent queues are not limited.
    pub from_priority: usize,
}

impl Limits {
    pub const NONE: Self = Self { time: None, callbacks: usize::MAX, from_priority: 0 };

    pub fn are_none(&self) -> bool {
        self.time.is_none() && self.callbacks == usize::MAX
    }
}

pub struct Config {
    pub flags: Flags,
    pub required: Features,
    avoided: [bool; METHODS.len()],
    pub(super) limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self { flags: Flags::NONE, required: Features::NONE, avoided: [false; _], limits: Limits::NONE }
    }
}

impl Config {
    pub fn avoid(&mut self, name: &CStr) {
        METHODS.iter().zip(&mut self.avoided).for_each(|(method, avoided)| *avoided |= method.name == name);
    }

    /// A negative time or count is no limit.
    pub fn limit_dispatch(&mut self, time: Option<Span>, callbacks: c_int, from_priority: c_int) {
        self.limits = Limits {
            time: time.filter(|&time| time >= Span::ZERO),
            callbacks: callbacks.try_into().unwrap_or(usize::MAX),
            from_priority: from_priority.try_into().unwrap_or(0),
        };
    }

    fn variable_is_set(&self, name: &CStr) -> bool {
        !self.flags.intersects(Flags::IGNORE_ENV) && env::is_set(name)
    }

    /// The program's flags and the environment's.
    pub(super) fn all_flags(&self) -> Flags {
        self.flags
            | Flags::PRECISE_TIMER.when(self.variable_is_set(c"EVENT_PRECISE_TIMER"))
            | Flags::CHANGELIST.when(self.variable_is_set(c"EVENT_EPOLL_USE_CHANGELIST"))
            | Flags::SIGNALFD.when(self.variable_is_set(c"EVENT_USE_SIGNALFD"))
    }

    pub(super) fn allowed_methods(&self) -> impl Iterator<Item = &'static Method> {
        let kept =
            METHODS.iter().zip(self.avoided).filter_map(|(method, avoided)| (!avoided).then_some(method));
        kept.filter(|method| method.features.contains(self.required) && !self.variable_is_set(method.veto))
    }
}
