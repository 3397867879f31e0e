//! What a query remembers while it is on the wire.

use core::cell::Cell;

use super::nameserver::Nameserver;
use super::stream::Seat;
use crate::dns::wire::{CLASS_INTERNET, Edns, Name, Question, Type, Writer};
use crate::mem::cell::{cloned, lend};
use crate::mem::{Shared, Weak};

/// The state of asking for one name of a query's search.
pub struct Exchange {
    kind: Type,
    pub(super) name: Cell<Name>,
    /// Set from `ask` to `withdraw`, as is `server`.
    pub(super) id: Cell<Option<u16>>,
    /// The server that was asked last.
    pub(super) server: Cell<Option<Shared<Nameserver>>>,
    /// The bits of all the servers that were asked: a late reply from any of them counts.
    pub(super) asked: Cell<u64>,
    pub(super) attempts: Cell<u8>,
    pub(super) was_rejected: Cell<bool>,
    /// A server reported a failure for this name.
    pub(super) has_failed: Cell<bool>,
    /// What the replies have said of the names so far.
    progress: Cell<Progress>,
    /// The server that last gave a verdict on a name.
    pub(super) replier: Cell<Weak<Nameserver>>,
    /// The server's socket was full.
    pub(super) is_unsent: Cell<bool>,
    pub(super) seat: Cell<Option<Shared<Seat>>>,
    pub(super) is_tcp_only: bool,
    /// The datagram size that the question offers, unless a server could not read that.
    pub(super) edns_size: Cell<Option<u16>>,
}

/// Each outweighs those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    NoReply,
    NoSuchName,
    /// A name may exist, though it gave no records of this type.
    Open,
    /// A name was passed over because its servers failed.
    Failure,
}

impl Exchange {
    pub fn new(kind: Type, name: Name, is_tcp_only: bool) -> Self {
        Self {
            kind,
            name: Cell::new(name),
            id: Cell::new(None),
            server: Cell::new(None),
            asked: Cell::new(0),
            attempts: Cell::new(0),
            was_rejected: Cell::new(false),
            has_failed: Cell::new(false),
            progress: Cell::new(Progress::NoReply),
            replier: Cell::default(),
            is_unsent: Cell::new(false),
            seat: Cell::new(None),
            is_tcp_only,
            edns_size: Cell::new(None),
        }
    }

    pub fn kind(&self) -> Type {
        self.kind
    }

    pub fn progress(&self) -> Progress {
        self.progress.get()
    }

    pub fn replier(&self) -> Option<Shared<Nameserver>> {
        lend(&self.replier, |replier| replier.upgrade()).filter(|server| server.is_usable())
    }

    pub(super) fn note(&self, progress: Progress) {
        self.progress.set(self.progress.get().max(progress));
    }

    pub(super) fn has_asked(&self, server: &Nameserver) -> bool {
        self.asked.get() & server.bit != 0
    }

    pub(super) fn is_on_tcp(&self) -> bool {
        self.is_tcp_only || cloned(&self.seat).is_some()
    }

    /// Whether it has a connection of its own, after UDP did not do.
    pub(super) fn has_fallen_back(&self) -> bool {
        !self.is_tcp_only && self.is_on_tcp()
    }

    pub(super) fn leave_stream(&self) {
        self.seat.take().inspect(|seat| seat.leave());
    }

    pub(super) fn question(&self) -> Question {
        Question { name: self.name.get(), kind: self.kind, class: CLASS_INTERNET }
    }

    pub(super) fn message(&self) -> Writer {
        let mut writer = Writer::query(self.id.get().unwrap_or(0), &self.question());
        self.edns_size.get().inspect(|&size| writer.end_with(Edns { size, version: 0, code: 0 }));
        writer
    }

    pub(super) fn is_with(&self, server: &Shared<Nameserver>) -> bool {
        cloned(&self.server).as_ref() == Some(server)
    }
}
