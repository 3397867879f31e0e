//! Streams that speak TLS, over a descriptor or over another stream, through the program's OpenSSL.
//!
//! There are three [`Job`]s, and OpenSSL may make any of them wait for either direction of the carrier.
//! `jobs` does them, and `waiting` derives from their state what to watch.

pub mod ending;
mod jobs;
mod waiting;

use core::cell::Cell;

use super::flow::Pause;
pub use super::layout::openssl::{RawSsl, Ssl};
use super::{Bev, Options, Side, UNSUPPORTED, Ways, What};
use crate::buffer::End;
use crate::event::Base;
use crate::mem::{Box, Shared};
use crate::sys::{Errno, Fd, Result};

/// How each connection of a stream begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Open,
    Connecting,
    Accepting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// OpenSSL has not yet been asked for the first handshake.
    Fresh,
    Handshaking,
    /// A later handshake that the program asked for, during which data may still arrive.
    Renegotiating,
    Open,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Decrypt,
    Handshake,
    Encrypt,
}

impl Job {
    /// Decrypting goes first, because it alone can take data that arrives in the middle of a handshake.
    const ALL: [Self; 3] = [Self::Decrypt, Self::Handshake, Self::Encrypt];

    /// The direction that the program hears of.
    fn side(self) -> Side {
        if self == Self::Encrypt { Side::Write } else { Side::Read }
    }
}

/// An event for the program, and the `errno` that goes with it.
type Ending = (What, Errno);

pub(super) struct Tls {
    ssl: Ssl,
    /// With none, the carrier is the descriptor of the stream's watches.
    under: Option<Bev>,
    start: Start,
    phase: Cell<Phase>,
    /// What each job waits for. With nothing, it can be tried at once.
    needs: [Cell<Option<Side>>; 3],
    /// The directions that were stopped since the handshake began. It goes on until both are.
    stopped: Cell<Ways>,
    /// Whatever input OpenSSL holds is too little for a record.
    starved: Cell<bool>,
    /// The length of a write that has to be repeated, or 0.
    unfinished: Cell<usize>,
    encrypting: Cell<bool>,
    /// Over another stream: the loop's iteration when each watch last fired.
    ran_in: [Cell<u32>; 2],
    /// How the input of the underlying stream ended. The program hears of it after the data.
    input_ending: Cell<Option<Ending>>,
    /// Why a direction is over for good. OpenSSL is not asked to use it again.
    failures: [Cell<Option<Ending>>; 2],
}

/// With [`Fd::NONE`] it uses the descriptor of `ssl`, or waits for one. A failure leaves the descriptor open.
pub fn over_socket(
    base: Option<&Shared<Base>>,
    fd: Fd,
    ssl: Ssl,
    start: Start,
    options: Options,
) -> Result<Bev> {
    let fd = match ssl.take_over_fd() {
        Some(own) if fd.0 >= 0 && own != fd => return Err(Errno::INVAL),
        Some(own) => own,
        None if fd.0 >= 0 => ssl.use_fd(fd).map(|()| fd)?,
        None => Fd::NONE,
    };
    let bev = create(base, None, ssl, start, options)?;
    bev.watch_descriptor(fd);
    bev.with_tls(|tls| tls.settle_or_fail(&bev));
    Ok(bev)
}

/// Takes over the callbacks of `under`. A failure leaves it as it was.
pub fn over_stream(
    base: Option<&Shared<Base>>,
    under: &Bev,
    ssl: Ssl,
    start: Start,
    options: Options,
) -> Result<Bev> {
    ssl.use_stream(under)?;
    let bev = create(base, Some(under.clone()), ssl, start, options)?;
    bev.with_tls(|tls| {
        bev.take_underlying(under);
        tls.settle_or_fail(&bev);
    });
    Ok(bev)
}

fn create(
    base: Option<&Shared<Base>>,
    under: Option<Bev>,
    ssl: Ssl,
    start: Start,
    options: Options,
) -> Result<Bev> {
    ssl.allow_partial_writes();
    let tls = Box::new(Tls {
        ssl,
        under,
        start,
        phase: Cell::new(Phase::Fresh),
        needs: Default::default(),
        stopped: Cell::default(),
        starved: Cell::default(),
        unfinished: Cell::default(),
        encrypting: Cell::default(),
        ran_in: Default::default(),
        input_ending: Cell::default(),
        failures: Default::default(),
    })?;
    tls.begin()?;
    Bev::create(base, options, tls.into(), None)
}

impl Bev {
    /// Shows `work` the session, if this is a TLS stream.
    pub fn with_ssl<R>(&self, work: impl FnOnce(&Ssl) -> R) -> Option<R> {
        self.with_tls(|tls| work(&tls.ssl))
    }

    /// Starts another handshake, unless one is under way. Its end is reported as a connection.
    pub fn renegotiate(&self) -> Result<()> {
        self.while_open(|| self.with_tls(|tls| tls.renegotiate(self)).ok_or(UNSUPPORTED)?)
    }

    /// [`Bev::set_fd`] as programs know it: TLS does not take the descriptor from an underlying stream.
    pub fn replace_fd(&self, fd: Fd) -> Result<()> {
        match self.kind.tls() {
            Some(tls) if tls.under.is_some() && fd.0 < 0 => {
                self.while_open(|| tls.restart(self, fd).and(tls.settle(self)))
            }
            _ => self.set_fd(fd),
        }
    }

    fn with_tls<R>(&self, work: impl FnOnce(&Tls) -> R) -> Option<R> {
        let tls = self.kind.tls()?;
        let _guard = self.guard();
        Some(work(tls))
    }
}

impl Tls {
    fn need(&self, job: Job) -> &Cell<Option<Side>> {
        &self.needs[job as usize]
    }

    fn failure(&self, job: Job) -> Option<Ending> {
        self.failures[job.side()].get()
    }

    fn set_failure(&self, ways: Ways, failure: Option<Ending>) {
        ways.sides().for_each(|side| self.failures[side].set(failure));
    }

    /// Sets up the state of a new connection.
    fn begin(&self) -> Result<()> {
        if self.start == Start::Open {
            self.open();
        } else {
            self.ssl.reset(self.start == Start::Accepting)?;
            self.phase.set(Phase::Fresh);
        }
        Job::ALL.into_iter().for_each(|job| self.need(job).set((job == Job::Decrypt).then_some(Side::Read)));
        self.input_ending.take();
        self.set_failure(Ways::BOTH, None);
        Ok(())
    }

    fn open(&self) {
        self.phase.set(Phase::Open);
        self.starved.set(false);
    }

    /// Forgets the connection so far, for one over `fd`.
    fn restart(&self, bev: &Bev, fd: Fd) -> Result<()> {
        if bev.is_closed() {
            return Err(Errno::BADF);
        }
        let has_spoken = self.phase.get() != Phase::Fresh;
        self.begin()?;
        self.stopped.set(Ways::BOTH.when(fd.0 < 0));
        bev.pauses.iter().for_each(|pause| pause.set(pause.get() - Pause::ENDED));
        if self.start != Start::Open {
            self.drop_unfinished_write(bev);
            if let Some(under) = self.under.as_ref().filter(|_| has_spoken) {
                under.output().clear();
                under.input().clear();
            }
        }
        Ok(())
    }

    fn drop_unfinished_write(&self, bev: &Bev) {
        if self.unfinished.take() != 0 {
            bev.output().unfreeze(End::Front);
        }
    }

    fn renegotiate(&self, bev: &Bev) -> Result<()> {
        if self.failure(Job::Encrypt).is_some() {
            return Err(Errno(libc::EPIPE));
        }
        if self.phase.get() == Phase::Open {
            self.ssl.renegotiate()?;
            self.phase.set(Phase::Renegotiating);
            self.need(Job::Handshake).set(None);
            self.stopped.take();
        }
        self.settle(bev)
    }
}
