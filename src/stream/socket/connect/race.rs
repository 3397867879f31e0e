//! Connecting to a name that has several addresses (RFC 8305).
//!
//! The first attempt is on the stream's own socket, which the program may use for options at once. Meanwhile
//! the stream is paused. When an attempt fails or takes long, a rival starts on a new socket. The winner's file
//! takes over the stream's descriptor, and the stream goes on as if it had just begun to connect. If all
//! fail, it finds the error of its own socket.

use core::cell::Cell;
use core::net::SocketAddr;

use super::{IN_PROGRESS, Resolution};
use crate::engine::time::{Instant, Span};
use crate::event::{self, Watch};
use crate::mem::cell::{cloned, lend, push};
use crate::mem::{Shared, Vec, Weak};
use crate::stream::flow::Pause;
use crate::stream::{Bev, Side, Trigger, What};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd, OwnedFd, Result, socket};

/// How long an attempt has before the next one starts, as RFC 8305 recommends.
const STAGGER: Span = Span::from_millis(250);
/// With this many attempts open, the oldest rival gives way to the next.
const ATTEMPT_LIMIT: usize = 8;

pub(super) struct Race {
    /// The lowest layer, which has the descriptor.
    bev: Bev,
    /// The address that the program bound its socket to. Rivals start from it too.
    local: Option<SocketAddr>,
    untried: Cell<Vec<SocketAddr>>,
    count: usize,
    attempts: Cell<Vec<Shared<Attempt>>>,
    began: Instant,
    /// When the latest attempt began, and whether it was for IPv4.
    latest: Cell<(Instant, bool)>,
    timer: Watch,
    is_over: Cell<bool>,
}

struct Attempt {
    race: Weak<Race>,
    /// Dropped before the socket is.
    watch: Watch,
    /// None for the stream's own.
    rival: Option<OwnedFd>,
}

impl Race {
    /// `bev` has begun to connect to `first`. After a failure it goes on with that alone.
    pub(super) fn start(
        bev: &Bev,
        first: SocketAddr,
        local: Option<SocketAddr>,
        untried: Vec<SocketAddr>,
    ) -> Result<()> {
        let (bev, began) = (bev.layers_below().last().unwrap_or_else(|| bev.clone()), Instant::now());
        let race = Shared::new(Self {
            bev: bev.clone(),
            local,
            count: untried.len() + 1,
            untried: Cell::new(untried),
            attempts: Cell::default(),
            began,
            latest: Cell::new((began, first.is_ipv4())),
            timer: Watch::new(),
            is_over: Cell::new(false),
        })?;
        let cancel = Cell::new(Some(super::Cancel::new(&race, |race| race.stop())));
        let resolution = Shared::new(Resolution { port: first.port(), cancel, _race: Some(race.clone()) })?;
        let extra = bev.make_extra()?;
        let base = cloned(&bev.fields.base);
        Watch::bind(
            &race,
            |race| &race.timer,
            base.as_ref(),
            Fd::NONE,
            event::What::NONE,
            |race, _| race.tick(),
        );
        // The first tick comes once the program has had time to set its timeouts.
        race.timer.add(Some(Span::ZERO.into()))?;
        race.watch(bev.fd(), None)?;
        if bev.is_closed() {
            return Err(Errno::BADF);
        }
        extra.resolution.set(Some(resolution));
        if let Some(socket) = bev.kind.socket() {
            socket.connecting.set(false);
        }
        for side in Side::BOTH {
            bev.pause(side, Pause::LOOKUP);
            bev.transport().stop(&bev, side);
        }
        bev.fields.watches.iter().for_each(Watch::delete_at_once);
        Ok(())
    }

    fn stop(&self) {
        self.is_over.set(true);
        self.timer.delete();
        self.attempts.take().iter().for_each(|attempt| attempt.watch.delete_at_once());
    }

    /// The timeout that would have ended a single attempt.
    fn timeout(&self) -> Option<(Span, Side)> {
        let sides = Side::BOTH.into_iter().filter(|&side| side == Side::Write || self.bev.is_enabled(side));
        sides.filter_map(|side| Some((self.bev.timeout(side)?.delay(), side))).min_by_key(|&(delay, _)| delay)
    }

    /// The families take turns.
    fn next_address(&self) -> Option<SocketAddr> {
        lend(&self.untried, |untried| {
            let other = untried.iter().position(|address| address.is_ipv4() != self.latest.get().1);
            (!untried.is_empty()).then(|| untried.remove(other.unwrap_or(0)))
        })
    }

    fn dial(&self, address: SocketAddress) -> Result<OwnedFd> {
        let rival = socket::open_tcp(address.family())?;
        rival.fd().copy_options_of(self.bev.fd());
        if let Some(local) = self.local {
            rival.fd().bind(&local.into())?;
        }
        match rival.fd().connect(&address) {
            Ok(()) | Err(IN_PROGRESS | Errno::INTR) => Ok(rival),
            Err(error) => Err(error),
        }
    }

    /// Ends the race, and lets the stream find out how its socket has fared.
    fn hand_back(&self) {
        let bev = &self.bev;
        self.stop();
        if let Err(errno) = bev.set_fd(bev.fd()).and_then(|()| bev.await_connection(Err(IN_PROGRESS))) {
            errno.set();
            bev.notify_event(What::ERROR, Trigger::NONE);
        }
    }
}

impl Shared<Race> {
    fn watch(&self, fd: Fd, rival: Option<OwnedFd>) -> Result<()> {
        let attempt = Shared::new(Attempt { race: self.downgrade(), watch: Watch::new(), rival })?;
        let base = cloned(&self.bev.fields.base);
        Watch::bind(
            &attempt,
            |attempt| &attempt.watch,
            base.as_ref(),
            fd,
            event::What::WRITE | event::What::PERSIST,
            |attempt, _| {
                attempt.race.upgrade().inspect(|race| race.on_outcome(attempt));
            },
        );
        attempt.watch.add(None)?;
        Ok(push(&self.attempts, attempt)?)
    }

    /// Starts the next attempt that can be started. With none left and none open, the race is lost.
    fn advance(&self) {
        while let Some(address) = self.next_address().filter(|_| !self.is_over.get()) {
            self.latest.set((Instant::now(), address.is_ipv4()));
            if self.dial(address.into()).and_then(|rival| self.watch(rival.fd(), Some(rival))).is_ok() {
                break;
            }
        }
        let _oldest = lend(&self.attempts, |all| (all.len() > ATTEMPT_LIMIT).then(|| all.remove(1)));
        if !self.is_over.get() && lend(&self.attempts, |attempts| attempts.is_empty()) {
            self.hand_back();
        }
    }

    fn on_outcome(&self, attempt: &Shared<Attempt>) {
        let _guard = self.bev.guard();
        // The winner's socket lives on under the stream's number.
        attempt.watch.delete_at_once();
        if self.is_over.get() {
            return;
        }
        lend(&self.attempts, |attempts| attempts.retain(|other| other != attempt));
        // Unlike asking for the error, this leaves it for the stream to find.
        let (fd, own) = (attempt.watch.fd(), self.bev.fd());
        let Ok(peer) = fd.peer_address() else { return self.advance() };
        self.stop();
        if attempt.rival.is_some() && own.take_over(fd).is_ok() {
            self.bev.extra().inspect(|extra| extra.looked_up.set(peer.to_ip()));
        }
        self.hand_back();
    }

    /// Runs all through the race, since the program may change its timeouts at any time.
    fn tick(&self) {
        let _guard = self.bev.guard();
        let (now, timeout) = (Instant::now(), self.timeout());
        let deadline = timeout.map_or(Instant::NEVER, |(delay, _)| self.began + delay);
        if self.is_over.get() {
            return;
        }
        if let Some((_, side)) = timeout.filter(|_| now >= deadline) {
            self.hand_back();
            return self.bev.watch(side).activate(event::What::TIMEOUT);
        }
        let stagger = timeout.map_or(STAGGER, |(delay, _)| STAGGER.min(Span(delay.0 / self.count as i64)));
        if now >= self.latest.get().0 + stagger {
            self.advance();
        }
        let has_more = lend(&self.untried, |untried| !untried.is_empty());
        let next = if has_more { self.latest.get().0 + stagger } else { now + STAGGER };
        if !self.is_over.get() && self.timer.add(Some((next.min(deadline) - now).into())).is_err() {
            self.hand_back();
        }
    }
}
