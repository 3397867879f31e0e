//! Which transport a stream has. No transport knows of the others.

use super::filter::Filter;
use super::pair::Pair;
use super::socket::Socket;
use super::tls::Tls;
use super::transport::Transport;
use crate::mem::Box;

/// Anything larger than a pointer is boxed, so that a socket stream stays small.
pub(super) enum Kind {
    Socket(Socket),
    Pair(Pair),
    Filter(Box<Filter>),
    Tls(Box<Tls>),
}

impl Kind {
    #[inline]
    pub(super) fn transport(&self) -> &dyn Transport {
        match self {
            Self::Socket(socket) => socket,
            Self::Pair(pair) => pair,
            Self::Filter(filter) => &**filter,
            Self::Tls(tls) => &**tls,
        }
    }

    #[inline]
    pub(super) fn socket(&self) -> Option<&Socket> {
        if let Self::Socket(socket) = self { Some(socket) } else { None }
    }

    pub(super) fn pair(&self) -> Option<&Pair> {
        if let Self::Pair(pair) = self { Some(pair) } else { None }
    }

    pub(super) fn tls(&self) -> Option<&Tls> {
        if let Self::Tls(tls) = self { Some(tls) } else { None }
    }
}

macro_rules! kinds {
    ($($variant:ident($transport:ty)),*) => {$(
        impl From<$transport> for Kind {
            fn from(transport: $transport) -> Self {
                Self::$variant(transport)
            }
        }
    )*};
}

kinds!(Socket(Socket), Pair(Pair), Filter(Box<Filter>), Tls(Box<Tls>));
