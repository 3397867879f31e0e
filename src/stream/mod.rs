//! Bufferevents, called streams here, and the connection listener.
//!
//! A [`Stream`] holds what all kinds share: two buffers, callbacks, watermarks, timeouts and rate limits.
//! Its [`transport::Transport`] moves the bytes. Public methods take the stream's lock; the others expect
//! their caller to hold it. Any callback may close the stream, after which every method does nothing.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;

mod census;
mod control;
pub mod filter;
mod flow;
mod kind;
mod layers;
mod linger;
mod listener;
mod notify;
pub mod pair;
pub mod rate;
pub mod socket;
mod state;
pub mod tls;
mod transport;
mod watermark;

use core::ffi::{c_int, c_short};
use core::ops::Index;

pub use listener::{ListenOptions, Listener};
pub use notify::{Owner, Trigger};
pub use socket::Lookup;
pub use state::{Bev, Stream};

use crate::{event, flags};

flags! {
    pub struct Options: u8 {
        const CLOSE_ON_FREE = 1;
        const THREADSAFE = 2;
        const DEFER_CALLBACKS = 4;
        const UNLOCK_CALLBACKS = 8;
        /// Some other part of the library owns the descriptor, and takes it off the stream before closing it.
        const STABLE_FD = 16;
    }
}

impl Options {
    /// The `BEV_OPT_*` flags among `bits`.
    pub fn from_c(bits: c_int) -> Self {
        Self(bits as u8) - Self::STABLE_FD
    }
}

flags! {
    /// Directions, with the values of `EV_READ` and `EV_WRITE`.
    pub struct Ways: c_short {
        const READ = 2;
        const WRITE = 4;
    }
}

impl Ways {
    pub const BOTH: Self = Self::READ.union(Self::WRITE);

    fn sides(self) -> impl Iterator<Item = Side> {
        Side::BOTH.into_iter().filter(move |side| self.intersects(side.way()))
    }
}

flags! {
    /// What an event callback is told.
    pub struct What: c_short {
        const READING = 0x01;
        const WRITING = 0x02;
        const EOF = 0x10;
        const ERROR = 0x20;
        const TIMEOUT = 0x40;
        const CONNECTED = 0x80;
    }
}

/// One direction. It indexes the arrays that hold a value for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Read,
    Write,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Read, Self::Write];

    pub fn way(self) -> Ways {
        [Ways::READ, Ways::WRITE][self]
    }

    pub fn what(self) -> What {
        [What::READING, What::WRITING][self]
    }

    fn readiness(self) -> event::What {
        [event::What::READ, event::What::WRITE][self]
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;
    #[inline]
    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

/// How hard a flush pushes. Filters are handed the number as the program gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flush(pub c_int);

impl Flush {
    pub const NORMAL: Self = Self(0);
    pub const FINISHED: Self = Self(2);
}

/// The error of a call that this kind of stream does not have.
const UNSUPPORTED: crate::sys::Errno = crate::sys::Errno(libc::ENOTSUP);
