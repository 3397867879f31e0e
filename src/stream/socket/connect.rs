//! Connecting a socket stream, to an address or to a name.

mod race;

use core::cell::Cell;
use core::ffi::c_int;
use core::net::SocketAddr;

use self::race::Race;
use super::Socket;
use crate::engine::call::Handler;
use crate::mem::cell::cloned;
use crate::mem::{Shared, Vec};
use crate::stream::flow::Pause;
use crate::stream::transport::Transport;
use crate::stream::{Bev, Side, Trigger, Ways, What};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd, OwnedFd, Result, socket};
use crate::util::layout::AddressList;

type Cancel = Handler<fn()>;

/// How many addresses of a name are tried.
const ADDRESS_LIMIT: usize = 64;
const REFUSED: Errno = Errno(libc::ECONNREFUSED);
const IN_PROGRESS: Errno = Errno(libc::EINPROGRESS);

impl Bev {
    /// Starts to connect, on a new socket if the stream has none. With no `address`, its socket is already
    /// connecting. A stream on top of a socket stream connects that one.
    pub fn connect(&self, address: Option<&SocketAddress>) -> Result<()> {
        self.attempt(address, true).map(drop)
    }

    /// Returns whether the attempt is still under way. An immediate refusal is an event if this `is_last`.
    fn attempt(&self, address: Option<&SocketAddress>, is_last: bool) -> Result<bool> {
        self.while_open(|| {
            let mut fd = self.fd();
            let mut opened = None;
            if fd.0 < 0 {
                let family = address.ok_or(Errno::INVAL)?.family();
                fd = opened.insert(socket::open(family, libc::SOCK_STREAM | libc::SOCK_NONBLOCK)?).fd();
            }
            let attempt = address.map_or(Err(IN_PROGRESS), |address| fd.connect(address));
            if let Err(errno) = attempt
                && !(errno == IN_PROGRESS || errno == Errno::INTR || errno == REFUSED && is_last)
            {
                return Err(errno);
            }
            let watched = self.set_fd(fd).and_then(|()| self.await_connection(attempt));
            if watched.is_ok() {
                opened.map(OwnedFd::release);
            } else if opened.is_some() {
                let _ = self.set_fd(Fd::NONE);
            }
            watched.map(|()| attempt.is_err_and(|errno| errno != REFUSED))
        })
    }

    /// Connects to any of `addresses`. If none can even be tried, the error is the first one's.
    fn connect_to_any(&self, mut addresses: Vec<SocketAddr>) -> Result<()> {
        let bound =
            (addresses.len() > 1 && self.fd().0 >= 0).then(|| self.fd().local_address().ok()?.to_ip());
        let local = bound.flatten().filter(|local| !local.ip().is_unspecified()).map(|mut local| {
            local.set_port(0);
            local
        });
        let mut first_error = None;
        while !addresses.is_empty() {
            let address = addresses.remove(0);
            self.extra().inspect(|extra| extra.looked_up.set(Some(address)));
            match self.attempt(Some(&address.into()), addresses.is_empty()) {
                Ok(true) if !addresses.is_empty() => {
                    let _ = Race::start(self, address, local, addresses);
                    return Ok(());
                }
                Ok(_) => return Ok(()),
                Err(errno) => first_error = first_error.or(Some(errno)),
            }
        }
        Err(first_error.unwrap_or(Errno::INVAL))
    }

    fn await_connection(&self, attempt: Result<()>) -> Result<()> {
        if attempt == Err(REFUSED) {
            self.disable(Ways::BOTH);
            REFUSED.set();
            self.notify_event(What::ERROR, Trigger::DEFER);
            return Ok(());
        }
        match self.kind.socket() {
            Some(socket) => {
                // A write that is due would pass for the end of the attempt.
                if !self.watch(Side::Write).is_added() {
                    self.watch(Side::Write).delete();
                }
                self.arm(Side::Write)?;
                socket.connecting.set(true);
                if attempt.is_ok() {
                    self.notify(Side::Write, Trigger::DEFER);
                }
                Ok(())
            }
            // TLS over a descriptor finds out by using it.
            _ => self.underlying().map_or(Ok(()), |under| under.await_connection(attempt)),
        }
    }

    /// Connects to an address that `resolve` finds, at once or later. No data moves until then.
    pub fn connect_host(&self, family: c_int, port: u16, resolve: impl FnOnce(Lookup)) -> Result<()> {
        if ![libc::AF_INET, libc::AF_INET6, libc::AF_UNSPEC].contains(&family) || port == 0 {
            return Err(Errno::INVAL);
        }
        let lookup = self.while_open(|| {
            let extra = self.make_extra()?;
            let resolution = Shared::new(Resolution { port, cancel: Cell::new(None), _race: None })?;
            self.cancel_lookup();
            extra.dns_error.set(0);
            extra.resolution.set(Some(resolution.clone()));
            Side::BOTH.into_iter().for_each(|side| self.pause(side, Pause::LOOKUP));
            Ok(Lookup { bev: self.clone(), resolution })
        })?;
        resolve(lookup);
        Ok(())
    }

    /// The `EAI_*` code of the last lookup, or 0.
    pub fn dns_error(&self) -> c_int {
        let _guard = self.guard();
        self.extra().map_or(0, |extra| extra.dns_error.get())
    }

    pub(in crate::stream) fn cancel_lookup(&self) {
        if let Some(resolution) = self.end_lookup()
            && let Some(cancel) = resolution.cancel.take()
        {
            cancel.call();
        }
    }

    /// Lifts the pause, but leaves starting to the connection attempt: nothing is there to move bytes yet.
    fn end_lookup(&self) -> Option<Shared<Resolution>> {
        let resolution = self.extra()?.resolution.take()?;
        self.pauses.iter().for_each(|pause| pause.set(pause.get() - Pause::LOOKUP));
        Some(resolution)
    }
}

impl Socket {
    /// Reports how the attempt ended. Returns whether the stream is connected after the callback.
    pub(super) fn finish_connecting(&self, bev: &Bev) -> bool {
        let outcome = bev.fd().take_error();
        if outcome.is_err_and(|errno| errno == IN_PROGRESS || errno == Errno::INTR) {
            return false;
        }
        self.connecting.set(false);
        if let Err(errno) = outcome {
            Side::BOTH.into_iter().for_each(|side| bev.watch(side).delete());
            errno.set();
            bev.notify_event(What::ERROR, Trigger::NONE);
            return false;
        }
        bev.notify_event(What::CONNECTED, Trigger::NONE);
        if !bev.is_flowing(Side::Write) || bev.output().is_empty() {
            self.stop(bev, Side::Write);
        }
        !self.connecting.get()
    }
}

/// One lookup of a name. The stream knows its latest, and ignores the answers to any other.
pub(in crate::stream) struct Resolution {
    port: u16,
    cancel: Cell<Option<Cancel>>,
    /// Keeps the race among its addresses alive, once there is one.
    _race: Option<Shared<Race>>,
}

impl Resolution {
    fn addresses_in(&self, list: &AddressList) -> core::result::Result<Vec<SocketAddr>, c_int> {
        let mut addresses = Vec::new();
        for mut entry in list.iter() {
            entry.address.set_port(self.port);
            if addresses.len() < ADDRESS_LIMIT && !addresses.contains(&entry.address) {
                addresses.push(entry.address).map_err(|_| libc::EAI_MEMORY)?;
            }
        }
        if addresses.is_empty() { Err(libc::EAI_NONAME) } else { Ok(addresses) }
    }
}

/// The way back to a stream that waits for an address.
#[derive(Clone)]
pub struct Lookup {
    bev: Bev,
    resolution: Shared<Resolution>,
}

impl Lookup {
    /// Has `cancel`, which captures nothing, called if the stream stops waiting while `owner` lives.
    pub fn on_cancel<T>(&self, owner: &Shared<T>, cancel: impl Fn(&Shared<T>) + Copy + 'static) {
        let _guard = self.bev.guard();
        self.resolution.cancel.set(Some(Cancel::new(owner, cancel)));
    }

    /// Connects to one of the addresses, whatever port they have, or reports the `EAI_*` code.
    pub fn finish(self, found: core::result::Result<AddressList, c_int>) {
        let Self { bev, resolution } = &self;
        let _guard = bev.guard();
        let Some(extra) = bev.extra() else { return };
        if cloned(&extra.resolution).as_ref() != Some(resolution) {
            return;
        }
        bev.end_lookup();
        match found.and_then(|list| resolution.addresses_in(&list)) {
            Ok(addresses) => match bev.connect_to_any(addresses) {
                Ok(()) => return,
                Err(errno) => errno.set(),
            },
            Err(code) => extra.dns_error.set(code),
        }
        bev.notify_event(What::ERROR, Trigger::NONE);
    }
}
