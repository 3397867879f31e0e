//! A server's connection, from its accept through each request to its close.

use core::cell::Cell;

use super::Server;
use crate::engine::time::Span;
use crate::http::connection::{Phase, Role};
use crate::http::layout::{Flags, StreamMaker};
use crate::http::request::Bit;
use crate::http::wire::framing::{Expectation, Framing};
use crate::http::wire::head::Kind;
use crate::http::wire::uri::Part;
use crate::http::wire::{Error, framing, host, status};
use crate::http::{Connection, Request, socket};
use crate::mem::cell::{cloned, lend};
use crate::mem::{NoMemory, Shared, Vec};
use crate::stream;
use crate::stream::tls::ending::fails_during;
use crate::stream::{Side, Ways, What};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd, OwnedFd};

/// How long a request that has begun may be silent, unless the program chose a timeout.
const DEFAULT_SILENCE: Span = Span::from_millis(600_000);

/// `close_notify` waits for room for about as long as a client waits for anything.
const PARTING_PAUSE: Span = Span::from_millis(50);
const MAX_PARTING_ATTEMPTS: u16 = 1000;

impl Shared<Server> {
    /// Serves an accepted socket, or closes it.
    pub(super) fn serve(
        &self,
        fd: Fd,
        peer: &SocketAddress,
        maker: Option<StreamMaker>,
    ) -> Result<(), Errno> {
        let socket = OwnedFd::adopt(fd);
        if self.is_swamped() {
            return Ok(());
        }
        let (host, port) = socket::describe(peer)?;
        let make = |maker: StreamMaker| fails_during(|| maker.call(self.base.as_ref()));
        let made = maker.map(make).filter(|(stream, failed)| stream.is_some() || *failed);
        let made = made.or_else(|| self.stream_maker.get().map(make));
        let stream = match made {
            Some((Some(stream), _)) => stream,
            // The program wanted TLS, so its null does not choose plain HTTP.
            Some((None, true)) => return Err(Errno(libc::EPROTO)),
            _ => stream::socket::new(self.base.as_ref(), Fd::NONE, stream::Options::STABLE_FD)?,
        };
        let connection = Connection::new(&stream, Role::Incoming(self.clone()), host, port)
            .inspect_err(|_| stream.free())?;
        connection.address.set(*peer);
        connection.reader.limits.set(self.limits.get());
        connection.reader.lingers.set(self.lingers.get());

        // With writing enabled, the new descriptor would be watched for room.
        stream.disable(Ways::WRITE.when(stream.options().intersects(stream::Options::STABLE_FD)));
        let mut result = stream.set_fd(fd);
        if stream.fd() == fd {
            socket.release();
        }
        let timeouts = self.timeouts.each_ref().map(Cell::get);
        if timeouts.iter().any(Option::is_some) {
            Side::BOTH.into_iter().for_each(|side| connection.side_timeouts[side].set(timeouts[side]));
            if timeouts.iter().flatten().any(|timeout| timeout.tv_sec != 0 || timeout.tv_usec != 0) {
                result = result.and_then(|()| connection.apply_timeouts(None));
            }
        }
        if result.is_ok() && !self.is_freed() {
            self.enlist(&connection);
            connection.start_reading();
        } else {
            connection.free();
        }
        result
    }

    /// Whether the target is an absolute URI of a host that is not served here.
    fn is_asked_to_proxy(&self, request: &Request) -> bool {
        lend(&request.uri, |uri| {
            let uri = uri.as_ref()?;
            let (scheme, host) = (uri.bytes(Part::Scheme)?, uri.bytes(Part::Host)?);
            let is_http = scheme.eq_ignore_ascii_case(b"http") || scheme.eq_ignore_ascii_case(b"https");
            Some(is_http && self.host_called(host).is_none())
        }) == Some(true)
    }
}

/// With two hosts, a proxy in front could check one while the program serves the other.
#[inline]
fn names_one_host(request: &Request) -> bool {
    let fields = &request.input_headers;
    if fields.count(b"Host") <= 1 {
        return true;
    }
    let (mut first, mut same) = (None, true);
    fields.each_named(b"Host", |value| {
        let name = host::without_port(value);
        let first = first.get_or_insert_with(|| Vec::from_slice(name));
        same &= first.as_ref().is_ok_and(|first| first.eq_ignore_ascii_case(name));
    });
    same
}

impl Shared<Connection> {
    /// Makes the request that the waiting input starts. An idle connection has none.
    #[inline]
    pub(in crate::http) fn begin_request(&self) -> Option<Shared<Request>> {
        let server = self.server().filter(|_| !self.stream.input().is_empty() || self.overrun.get())?;
        let request = self.take_request(server)?;
        request.set_kind(Kind::Request);
        request.flags.set(Flags::INCOMING);
        request.remote_port.set(self.port);
        request.connection.set(Some(self.clone()));
        self.current.set(Some(request.clone()));
        self.reader.restart();
        request.remote_host.assign(self.host.to_bytes()).inspect_err(|_| self.free()).ok()?;
        if self.overrun.get() {
            self.refuse(&request, status::TOO_LARGE);
            return None;
        }
        (!server.admission.is_used() || self.announce(server, &request)).then_some(request)
    }

    /// The request waits for more input.
    pub(in crate::http) fn limit_silence(&self) {
        let has_own_timeout =
            self.chosen_timeout(Side::Read).is_some() || self.stream.timeout(Side::Read).is_some();
        if has_own_timeout || !self.reader.has_begun() {
            return;
        }
        self.set_timer(|this, _| {
            let is_heard =
                this.stream.enabled().intersects(Ways::READ) && this.stream.fields.is_handled_by(this);
            if is_heard && this.chosen_timeout(Side::Read).is_none() {
                this.abandon()
            } else {
                this.limit_silence()
            }
        });
        if self.timer.add(Some(DEFAULT_SILENCE.into())).is_err() {
            self.free();
        }
    }

    #[inline]
    fn take_request(&self, server: &Server) -> Option<Shared<Request>> {
        let request = server.spares.request().map_or_else(|| Request::new(None), Ok);
        let request = request.inspect_err(|_| self.free()).ok()?;
        // Either way the program's allocator may have run.
        if self.phase.get() == Phase::Freed {
            request.free();
            return None;
        }
        Some(request)
    }

    #[inline]
    pub(in crate::http) fn on_request_head(&self, server: &Shared<Server>, request: &Shared<Request>) {
        if request.method_bit.get() == 0 && !self.identify_method(server, request) {
            return;
        }
        if server.is_asked_to_proxy(request) {
            request.flags.set(request.flags.get() | Flags::PROXY);
        }
        let framing = match framing::of_request(&request.input_headers) {
            Ok(framing) if names_one_host(request) => framing,
            _ => return self.refuse(request, status::BAD_REQUEST),
        };
        if server.admission.is_used() {
            self.screen(server, request, framing);
        } else {
            self.admit_body(request, framing);
        }
    }

    #[inline(always)]
    pub(super) fn admit_body(&self, request: &Shared<Request>, framing: Framing) {
        match framing {
            Framing::Length(0) => self.reader.expect_end(request),
            _ => self.await_body(request, framing),
        }
    }

    #[inline(never)]
    fn await_body(&self, request: &Shared<Request>, framing: Framing) {
        let expectation = Expectation::of(&request.input_headers, request.version());
        if let Err(error) = self.reader.expect_body(request, framing) {
            return self.on_bad_request(request, error);
        }
        match expectation {
            Expectation::Unknown => self.refuse(request, status::EXPECTATION_FAILED),
            Expectation::Continue if self.reader.is_dropping() => self.refuse(request, status::TOO_LARGE),
            Expectation::Continue if self.stream.input().is_empty() => {
                let sent = self.send(|output| output.add(b"HTTP/1.1 100 Continue\r\n\r\n"));
                sent.unwrap_or_else(|_| self.free());
            }
            _ => {}
        }
    }

    #[inline]
    pub(in crate::http) fn on_request(&self, server: &Shared<Server>, request: &Shared<Request>) {
        self.stop_reading();
        if !server.allows(request) {
            return self.refuse(request, status::NOT_IMPLEMENTED);
        }
        if request.has_completion() {
            self.guest.set(None);
            request.report_done(request);
            return self.watch_for_hangup();
        }
        match server.handler_for(request) {
            // An allocation hook has just freed the connection.
            _ if !self.is_current(request) || self.phase.get() != Phase::Handling => {}
            Ok(Some(handler)) => {
                handler.call(Some(request));
                self.watch_for_hangup();
            }
            Ok(None) => request.send_not_found(),
            Err(NoMemory) => request.send_error(status::INTERNAL_ERROR, None),
        }
    }

    pub(in crate::http) fn on_bad_request(&self, request: &Shared<Request>, error: Error) {
        let code = match error {
            Error::Malformed | Error::HeadTooLarge => status::BAD_REQUEST,
            Error::BodyTooLarge => status::TOO_LARGE,
            Error::NoMemory => status::INTERNAL_ERROR,
        };
        self.refuse(request, code);
    }

    #[inline]
    pub(in crate::http) fn on_reply_written(&self) {
        let Some(request) = cloned(&self.current) else { return self.free() };
        let closes = self.spent.get() || request.reply_closes();
        self.phase.set(Phase::Handling);
        if request.report_sent(&request) {
            self.take_stream();
        }
        // As in libevent, a written reply ends even a request that the program owns.
        self.recycle(request);
        if self.phase.get() != Phase::Handling {
        } else if closes && self.is_last.get() && (self.overrun.get() || !self.stream.input().is_empty()) {
            self.linger();
        } else if closes && self.stream.layers().any(|stream| stream.speaks_tls()) {
            // A client in the same loop reads the reply first. With deferred callbacks, it would else hear
            // of the end after it has stopped reading.
            self.part_after(Span::ZERO);
        } else if closes {
            self.free();
        } else {
            self.keep_alive();
            self.start_reading();
        }
    }

    #[inline]
    pub(super) fn recycle(&self, request: Shared<Request>) {
        request.free();
        if let Some(server) = self.server() {
            server.spares.keep(request);
        }
    }

    /// A close sends what waits, so only a connection that is kept pays for this call.
    #[inline]
    pub(super) fn keep_alive(&self) {
        if !self.has_no_delay.replace(true) {
            self.stop_delaying();
        }
    }

    fn part_after(&self, pause: Span) {
        self.stream.disable(Ways::BOTH);
        self.call_after(Some(pause.into()), |this, _| this.part());
    }

    /// Closes a TLS connection after its last reply.
    fn part(&self) {
        let attempts = self.parting_attempts.replace(self.parting_attempts.get() + 1);
        if self.stream.end_tls_sessions() || attempts == MAX_PARTING_ATTEMPTS {
            self.free();
        } else if self.phase.get() == Phase::Handling {
            self.part_after(PARTING_PAUSE);
        }
    }

    pub(in crate::http) fn on_incoming_end(&self, what: What) {
        let (phase, owes) = (self.phase.get(), self.pipeline.owes_replies());
        if (phase == Phase::Writing || phase == Phase::Reading && owes) && what == What::READING | What::EOF {
            self.input_ended.set(true);
        } else if (self.sent_first_byte.get() || phase == Phase::Handling && owes)
            && what.intersects(What::WRITING)
        {
            self.on_client_gone();
        } else if !self.client_gone.get() {
            self.abandon();
        }
    }

    /// Closes the connection. A request that the program has yet to finish stays the program's.
    pub(in crate::http) fn abandon(&self) {
        if matches!(self.phase.get(), Phase::Handling | Phase::Streaming | Phase::Broken)
            && let Some(request) = cloned(&self.current).filter(|request| !request.has(Bit::Finished))
        {
            request.connection.set(None);
            self.current.set(None);
        }
        if self.phase.get() == Phase::Reading {
            self.stream.end_tls_sessions();
        }
        self.free();
    }

    /// The same from the loop, so that the program does not hear of it in the middle of its own call.
    pub(in crate::http) fn abandon_soon(&self) {
        if self.phase.get() != Phase::Freed {
            self.call_after(None, |this, _| this.abandon());
        }
    }

    pub(super) fn refuse(&self, request: &Shared<Request>, code: i32) {
        self.stop_reading();
        if self.has_guest() {
            self.is_last.set(true);
            self.overrun.set(true);
            self.dismiss_guest();
        }
        request.send_error(code, None);
    }

    /// Until the reply starts, neither a close nor a timeout can take the request from the program.
    #[inline]
    pub(super) fn stop_reading(&self) {
        self.phase.set(Phase::Handling);
        self.timer.delete();
        self.stream.disable_briefly(self.stream.enabled() - Ways::WRITE.when(self.pipeline.owes_replies()));
    }
}
