//! One request and its response, on a client's open connection.

use crate::bev::{Ways, What};
use crate::http::connection::Phase;
use crate::http::{Connection, Method, Options, Request, RequestError};
use crate::mem::{NoMemory, Shared, Vec};
use crate::proto::http::framing::{self, Expectation, Framing, Persistence, Sequel};
use crate::proto::http::head::Kind;
use crate::proto::http::text::Digits;
use crate::proto::http::write::Head;
use crate::proto::http::{Error, status};
use crate::raw::cell::cloned;

impl Request {
    fn request_head(&self) -> Result<Vec<u8>, NoMemory> {
        let (fields, method) = (&self.output_headers, self.method().unwrap_or(Method::Get));
        fields.take(b"Proxy-Connection");
        let length = self.output().len();
        if (length > 0 || matches!(method, Method::Post | Method::Put))
            && !fields.contains(b"Transfer-Encoding")
        {
            fields.append_if_missing(b"Content-Length", Digits::decimal(length as u64).as_bytes())?;
        }
        let mut head = self.target.with_bytes(|target| Head::request(method, target, self.version()))?;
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
                request.request_head()?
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
        let framing = match Sequel::of(request.method(), request.status()) {
            Sequel::Response => {
                if request.status() == status::CONTINUE && client.holds_body.replace(false) {
                    self.write(request, false, true);
                }
                return;
            }
            Sequel::Body => framing::of_response(&request.input_headers, request.version()),
            Sequel::Nothing | Sequel::Tunnel => Ok(Framing::Length(0)),
        };
        let persists = Persistence::of(&request.input_headers).persists(request.version());
        if !persists || client.holds_body.get() || framing == Ok(Framing::UntilClose) {
            self.spent.set(true);
        }
        if let Err(error) = framing.and_then(|framing| self.reader.expect_body(request, framing)) {
            self.on_bad_response(error);
        }
    }

    /// The connection moves on before the callback, which may free it or take over its stream.
    pub(in crate::http) fn on_response(&self) {
        let Some(request) = self.detach_current() else { return };
        let tunnel = Sequel::of(request.method(), request.status()) == Sequel::Tunnel;
        self.phase.set(Phase::Idle);
        if !tunnel && (self.spent.get() || !self.stream.input().is_empty()) {
            self.reset();
        } else {
            self.send_next();
        }
        request.report_done(&request);
        request.release();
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
            self.client().is_some_and(|client| client.options.get().any(Options::READ_ON_WRITE_ERROR));
        match self.phase.get() {
            Phase::Connecting => self.on_connect_failed(what),
            Phase::Idle => self.drop_idle_socket(),
            Phase::Reading | Phase::Writing if what.any(What::TIMEOUT) => self.fail(RequestError::Timeout),
            Phase::Reading if what == What::READING | What::EOF && self.reader.ends_at_close() => {
                self.on_response()
            }
            Phase::Writing if reads_on || self.stream.output().is_empty() => {
                // The server may have answered before it closed.
                self.stream.output().clear();
                self.spent.set(true);
                self.input_ended.set(what.any(What::READING));
                self.await_response();
            }
            Phase::Reading | Phase::Writing => self.fail(RequestError::Eof),
            _ => {}
        }
    }
}
