//! One handler for all signals, which counts each arrival into the inbox of a loop that wants it.
//!
//! If several do, the one that made the last [`Inbox::claim`] gets it; loops that make no claims all get it.
//! Counters cannot fill up as a pipe does, so no signal crowds out another.

use core::ffi::c_int;
use core::ptr;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64};

use crate::mem::Box;
use crate::mem::global::Global;
use crate::sys::signal::{Action, LIMIT};
use crate::sys::{Errno, Fd, Result, fd, process};

/// A valid signal number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(u8);

impl Signal {
    pub fn new(number: c_int) -> Option<Self> {
        (1..LIMIT as c_int).contains(&number).then_some(Self(number as u8))
    }

    pub fn number(self) -> c_int {
        self.0.into()
    }

    /// Below [`Signal::COUNT`].
    pub fn index(self) -> usize {
        usize::from(self.0 - 1)
    }

    pub const COUNT: usize = LIMIT - 1;

    fn bit(self) -> u64 {
        1 << self.index()
    }

    fn each_of(bits: u64) -> impl Iterator<Item = Self> {
        (1..LIMIT as u8).map(Self).filter(move |signal| bits & signal.bit() != 0)
    }
}

/// What a signal does once nobody listens for it.
#[derive(Clone, Copy)]
pub enum Afterwards {
    /// What it did before the first listener came.
    Previous,
    Default,
    /// Nothing: the hub's handler stays.
    Unchanged,
}

/// What becomes, in a forked child, of the signals that the parent had yet to hear.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtFork {
    Keep,
    Forget,
}

struct Mailbox {
    at_fork: AtFork,
    /// From a fork until the loop next looks here: `wake` is the parent's too, and the child may close it.
    muted: AtomicBool,
    next: AtomicPtr<Mailbox>,
    wake: AtomicI32,
    wanted: AtomicU64,
    /// The value of `CLAIMS` at its last claim, or 0.
    claimed: AtomicU64,
    arrived: AtomicU64,
    counts: [AtomicU32; Signal::COUNT],
}

impl Mailbox {
    fn post(&self, signal: Signal) {
        let _ = self.counts[signal.index()].fetch_update(SeqCst, SeqCst, |count| count.checked_add(1));
        self.arrived.fetch_or(signal.bit(), SeqCst);
        if !self.muted.load(SeqCst) {
            let _ = Errno::preserved(|| fd::eventfd_increment(Fd(self.wake.load(SeqCst))));
        }
    }
}

struct Hub {
    listeners: [u32; Signal::COUNT],
    previous: [Action; Signal::COUNT],
    watches_forks: bool,
}

/// Also guards changes to the list of mailboxes.
static HUB: Global<Hub> = Global::new(Hub {
    listeners: [0; Signal::COUNT],
    previous: [Action::DEFAULT; Signal::COUNT],
    watches_forks: false,
});
static FIRST: AtomicPtr<Mailbox> = AtomicPtr::new(ptr::null_mut());
/// Walks of the list in progress. A mailbox is freed only after it is unlinked and this has been zero.
static WALKS: AtomicU32 = AtomicU32::new(0);
static CLAIMS: AtomicU64 = AtomicU64::new(0);
/// Calls of `fork` in progress, and the process that makes them.
static FORKS: AtomicU32 = AtomicU32::new(0);
static FORKER: AtomicI32 = AtomicI32::new(0);
/// A child's signals that came before its `fork` returned.
static EARLY: [AtomicU32; Signal::COUNT] = [const { AtomicU32::new(0) }; _];

fn walk(visit: impl FnOnce(&mut dyn Iterator<Item = &Mailbox>)) {
    // SAFETY: `WALKS` keeps every mailbox that this walk can reach, and `visit` cannot keep a reference.
    let follow = |link: &AtomicPtr<Mailbox>| unsafe { link.load(SeqCst).as_ref() };
    // A handler that interrupts a blocking call can be cancelled at any instruction.
    process::without_cancellation(|| {
        WALKS.fetch_add(1, SeqCst);
        visit(&mut core::iter::successors(follow(&FIRST), |mailbox| follow(&mailbox.next)));
        WALKS.fetch_sub(1, SeqCst);
    });
}

fn await_walks() {
    while WALKS.load(SeqCst) != 0 {
        process::yield_now();
    }
}

fn each_mailbox(visit: impl FnMut(&Mailbox)) {
    walk(|mailboxes| mailboxes.for_each(visit));
}

/// Acts as if signal `number` had arrived. Safe from any thread and in a signal handler.
pub extern "C" fn deliver(number: c_int) {
    let Some(signal) = Signal::new(number) else { return };
    if FORKS.load(SeqCst) != 0 && FORKER.load(SeqCst) != process::id() {
        EARLY[signal.index()].fetch_add(1, SeqCst);
        return;
    }
    walk(|mailboxes| {
        let mut last = (0, None);
        for mailbox in mailboxes.filter(|mailbox| mailbox.wanted.load(SeqCst) & signal.bit() != 0) {
            match mailbox.claimed.load(SeqCst) {
                0 => mailbox.post(signal),
                claim if claim > last.0 => last = (claim, Some(mailbox)),
                _ => {}
            }
        }
        last.1.inspect(|mailbox| mailbox.post(signal));
    });
}

extern "C" fn before_fork() {
    FORKER.store(process::id(), SeqCst);
    FORKS.fetch_add(1, SeqCst);
}

extern "C" fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

/// The other threads are gone. The child's own signals were set aside, so that they outlast the parent's.
extern "C" fn after_fork_in_child() {
    // SAFETY: the child has one thread, and the hub's own code does not fork.
    unsafe { HUB.reset_after_fork() };
    WALKS.store(0, SeqCst);
    each_mailbox(|mailbox| {
        mailbox.muted.store(true, SeqCst);
        if mailbox.at_fork == AtFork::Forget {
            mailbox.counts.iter().for_each(|count| count.store(0, SeqCst));
        }
    });
    FORKS.store(0, SeqCst);
    for signal in Signal::each_of(u64::MAX) {
        (0..EARLY[signal.index()].swap(0, SeqCst)).for_each(|_| deliver(signal.number()));
    }
}

/// One loop's place at the hub. Dropping it ends its subscriptions as [`Afterwards::Previous`].
pub struct Inbox(*mut Mailbox);

impl Inbox {
    /// Each arrival increments the eventfd `wake`.
    pub fn new(wake: Fd, at_fork: AtFork) -> Result<Self> {
        let mailbox = Box::new(Mailbox {
            at_fork,
            muted: AtomicBool::new(false),
            next: AtomicPtr::default(),
            wake: AtomicI32::new(wake.0),
            wanted: AtomicU64::new(0),
            claimed: AtomicU64::new(0),
            arrived: AtomicU64::new(0),
            counts: [const { AtomicU32::new(0) }; Signal::COUNT],
        })?;
        HUB.with(|hub| {
            if !hub.watches_forks {
                process::around_fork(before_fork, after_fork_in_parent, after_fork_in_child)?;
                hub.watches_forks = true;
            }
            Ok::<_, Errno>(())
        })?;
        let inbox = Self(Box::into_raw(mailbox));
        HUB.with(|_| {
            inbox.mailbox().next.store(FIRST.load(SeqCst), SeqCst);
            FIRST.store(inbox.0, SeqCst);
        });
        Ok(inbox)
    }

    #[inline]
    fn mailbox(&self) -> &Mailbox {
        // SAFETY: the inbox owns the mailbox.
        unsafe { &*self.0 }
    }

    /// Once this returns, no handler writes to the descriptor before, which may then be closed.
    pub fn set_wake(&self, wake: Fd) {
        self.mailbox().wake.store(wake.0, SeqCst);
        await_walks();
    }

    /// Puts this inbox before all others that listen for the same signals.
    pub fn claim(&self) {
        self.mailbox().claimed.store(CLAIMS.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    /// Installs the hub's handler for `signal`, also when this inbox listens already.
    pub fn subscribe(&self, signal: Signal) -> Result<()> {
        let wanted = &self.mailbox().wanted;
        HUB.with(|hub| {
            let before = wanted.fetch_or(signal.bit(), SeqCst);
            let previous = Action::handler(deliver)
                .install(signal.number())
                .inspect_err(|_| wanted.store(before, SeqCst))?;
            if hub.listeners[signal.index()] == 0 {
                hub.previous[signal.index()] = previous;
            }
            hub.listeners[signal.index()] += u32::from(before & signal.bit() == 0);
            Ok(())
        })
    }

    /// Subscribes to a signal that takes no handler, and so comes only through [`deliver`].
    pub fn listen(&self, signal: Signal) {
        HUB.with(|hub| {
            let before = self.mailbox().wanted.fetch_or(signal.bit(), SeqCst);
            hub.listeners[signal.index()] += u32::from(before & signal.bit() == 0);
        });
    }

    pub fn unsubscribe(&self, signal: Signal, afterwards: Afterwards) {
        HUB.with(|hub| {
            if self.mailbox().wanted.fetch_and(!signal.bit(), SeqCst) & signal.bit() == 0 {
                return;
            }
            hub.listeners[signal.index()] -= 1;
            if hub.listeners[signal.index()] == 0 {
                let action = match afterwards {
                    Afterwards::Previous => &hub.previous[signal.index()],
                    Afterwards::Default => &Action::DEFAULT,
                    Afterwards::Unchanged => return,
                };
                // It took a handler before, so it takes this one.
                let _ = action.install(signal.number());
            }
        });
        self.mailbox().counts[signal.index()].store(0, SeqCst);
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = Signal> + use<> {
        Signal::each_of(self.mailbox().wanted.load(SeqCst))
    }

    /// A loop asks this before it sleeps.
    #[inline]
    pub fn has_arrivals(&self) -> bool {
        if self.mailbox().muted.load(SeqCst) {
            self.mailbox().muted.store(false, SeqCst);
        }
        self.mailbox().arrived.load(SeqCst) != 0
    }

    /// Takes what has arrived: each signal, lowest first, with how often it came.
    pub fn take_arrivals(&self) -> impl Iterator<Item = (Signal, u32)> {
        let mailbox = self.mailbox();
        let arrivals = Signal::each_of(mailbox.arrived.swap(0, SeqCst));
        arrivals
            .map(|signal| (signal, mailbox.counts[signal.index()].swap(0, SeqCst)))
            .filter(|&(_, count)| count > 0)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.subscriptions().for_each(|signal| self.unsubscribe(signal, Afterwards::Previous));
        HUB.with(|_| {
            let after = self.mailbox().next.load(SeqCst);
            let unlink = |link: &AtomicPtr<Mailbox>| _ = link.compare_exchange(self.0, after, SeqCst, SeqCst);
            unlink(&FIRST);
            each_mailbox(|mailbox| unlink(&mailbox.next));
        });
        await_walks();
        // SAFETY: it came from `Box::into_raw`, is unlinked, and no walk can still be on it.
        drop(unsafe { Box::from_raw(self.0) });
    }
}
