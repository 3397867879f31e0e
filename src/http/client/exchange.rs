//! One request and its response, on a client's open connection.

use super::Client;
use crate::engine::time::Span;
use crate::http::connection::Phase;
use crate::http::wire::framing::{AfterHead, Expectation, Fields, Framing, Persistence};
use crate::http::wire::head::Kind;
use crate::http::wire::text::Digits;
use crate::http::wire::write::Head;
use crate::http::wire::{Error, framing, status};
use crate::http::{Connection, Method, Options, Request, RequestError};
use crate::mem::cell::cloned;
use crate::mem::{NoMemory, Shared, Vec};
use crate::stream::{Ways, What};

/// The pause that ends a body whose server neither gave a length nor said that it would close.
const QUIET: Span = Span::from_millis(500);

impl Request {
    fn request_head(&self, client: &Client) -> Result<Vec<u8>, NoMemory> {
        let (fields, method) = (&self.output_headers, self.method());
        let own = client.own_method(self.method_bit.get());
        let (name, has_body) = match (method, &own) {
            (Some(method), _) => (method.name(), matches!(method, Method::Post | Method::Put)),
            (None, Some((name, has_body))) => (&name[..], *has_body),
            (None, None) if self.method_bit.get() > Method::ALL_BITS => return Err(NoMemory),
            (None, None) => (Method::Get.name(), false),
        };
        fields.take(b"Proxy-Connection");
        let length = self.output().len();
        // What follows the head of such a request is the start of another protocol.
        let leaves_http =
            || method == Some(Method::Connect) || method == Some(Method::Get) && fields.contains(b"Upgrade");
        if (length > 0 && !leaves_http() || has_body) && !fields.lists(b"Transfer-Encoding", b"chunked") {
            fields.append_if_missing(b"Content-Length", Digits::decimal(length as u64).as_bytes())?;
        }
        let mut head = self.target.with_bytes(|target| Head::request(name, target, self.version()))?;
        fields.try_each(|name, value| head.field(name, value))?;
        head.finish()
    }
}

impl Shared<Connection> {
    /// On an idle connection, sends the next request, or else watches for the server's close.
    pub(super) fn send_next(&self) {
        let (Some(client), Some(request)) = (self.client(), self.promote()) else {
            self.stream.disable(Ways::WRITE);
            if self.stream.enable(Ways::READ).is_err() {
                self.reset();
            }
            return;
        };
        if self.spent.get() {
            return self.reset();
        }
        // The last response may have been cut off in its body.
        self.stream.read_in_bulk(false);
        let asks = Expectation::of(&request.output_headers, request.version()) == Expectation::Continue;
        client.holds_body.set(asks && !request.output().is_empty());
        self.spent.set(Persistence::of(&request.output_headers).close);
        self.write(&request, true, !client.holds_body.get());
    }

    fn write(&self, request: &Shared<Request>, head: bool, body: bool) {
        self.phase.set(Phase::Writing);
        let sent = self.send(|output| {
            let head = if head {
                self.reader.restart();
                request.request_head(self.client().ok_or(NoMemory)?)?
            } else {
                Vec::new()
            };
            if body { output.add_with_head(&head, request.output()) } else { output.add(&head) }
        });
        if sent.is_err() && self.is_current(request) {
            self.fail(RequestError::Buffer);
        }
    }

    pub(in crate::http) fn await_response(&self) {
        if let Some(request) = cloned(&self.current) {
            request.set_kind(Kind::Response);
            self.start_reading();
        }
    }

    pub(in crate::http) fn on_response_head(&self, request: &Shared<Request>) {
        let wanted = request.report_head(request);
        let Some(client) = self.client().filter(|_| self.is_current(request)) else { return };
        if !wanted {
            return self.fail(RequestError::Eof);
        }
        let mut framing = match AfterHead::of(request.method(), request.status()) {
            AfterHead::Response => {
                if request.status() == status::CONTINUE && client.holds_body.replace(false) {
                    self.write(request, false, true);
                }
                return;
            }
            AfterHead::Body => framing::of_response(&request.input_headers),
            AfterHead::Nothing | AfterHead::Tunnel => Ok(Framing::Length(0)),
        };
        let (fields, version) = (&request.input_headers, request.version());
        let asked = Persistence::of(fields);
        // libevent gives such a response no body, and servers that work with it do not close.
        let stays_open = framing == Ok(Framing::UntilClose) && !asked.close && fields.contains(b"Connection");
        if stays_open && self.stream.input().is_empty() {
            framing = Ok(Framing::Length(0));
        }
        client.ends_when_quiet.set(stays_open);
        let persists = asked.persists(version) && !framing::is_chunked_too_early(fields, version);
        if !persists || client.holds_body.get() || framing == Ok(Framing::UntilClose) {
            self.spent.set(true);
        }
        if let Err(error) = framing.and_then(|framing| self.reader.expect_body(request, framing)) {
            self.on_bad_response(error);
        }
    }

    /// The response waits for more input.
    pub(in crate::http) fn on_response_starved(&self) {
        if self.reader.ends_at_close() && self.client().is_some_and(|client| client.ends_when_quiet.get()) {
            self.set_timer(|this, _| match this.stream.enabled().intersects(Ways::READ) {
                true => this.on_response(),
                false => this.on_response_starved(),
            });
            if self.timer.add(Some(QUIET.into())).is_err() {
                self.fail(RequestError::Buffer);
            }
        }
    }

    /// The connection moves on before the callback, which may free it or take over its stream. As in
    /// libevent, the callback finds the socket open unless a `Connection` field has closed it.
    pub(in crate::http) fn on_response(&self) {
        let Some(request) = self.detach_current() else { return };
        let tunnel = AfterHead::of(request.method(), request.status()) == AfterHead::Tunnel;
        let closes = |fields| Persistence::of(fields).close;
        self.timer.delete();
        self.phase.set(Phase::Idle);
        self.spent.set(!tunnel && (self.spent.get() || !self.stream.input().is_empty()));
        if self.spent.get() && (closes(&request.input_headers) || closes(&request.output_headers)) {
            self.reset();
        } else {
            self.send_next();
        }
        request.report_done(&request);
        request.release();
        if self.phase.get() == Phase::Idle && self.spent.get() && self.stream.fields.is_handled_by(self) {
            self.reset();
        }
        self.free_if_disowned();
    }

    pub(in crate::http) fn on_bad_response(&self, error: Error) {
        self.fail(match error {
            Error::Malformed | Error::HeadTooLarge => RequestError::InvalidHeader,
            Error::BodyTooLarge => RequestError::TooLong,
            Error::NoMemory => RequestError::Buffer,
        });
    }

    pub(in crate::http) fn on_outgoing_end(&self, what: What) {
        let reads_on =
            self.client().is_some_and(|client| client.options.get().intersects(Options::READ_ON_WRITE_ERROR));
        match self.phase.get() {
            Phase::Connecting => self.on_connect_failed(what),
            Phase::Idle => self.drop_idle_socket(),
            Phase::Reading | Phase::Writing if what.intersects(What::TIMEOUT) => {
                self.fail(RequestError::Timeout)
            }
            Phase::Reading if what == What::READING | What::EOF && self.reader.ends_at_close() => {
                self.on_response()
            }
            Phase::Writing if reads_on || self.stream.output().is_empty() => {
                // The server may have answered before it closed.
                self.stream.output().clear();
                self.spent.set(true);
                self.input_ended.set(what.intersects(What::READING));
                self.await_response();
            }
            Phase::Reading | Phase::Writing => self.fail(RequestError::Eof),
            _ => {}
        }
    }
}
