//! A server's replies: whole, streamed, or an error page.
//!
//! A reply goes into the output completely or not at all. If memory runs out the connection closes,
//! so that a client never takes a part for the whole.

use core::ffi::c_int;

use super::hangup::FIRST_BYTE;
use crate::buffer::{self, Buffer};
use crate::http::connection::Phase;
use crate::http::layout::{Flags, OnDrained};
use crate::http::request::Bit;
use crate::http::wire::framing::{AfterHead, Fields, Persistence};
use crate::http::wire::head::Kind;
use crate::http::wire::text::Digits;
use crate::http::wire::{Version, status};
use crate::http::{Connection, Request};
use crate::mem::{CString, NoMemory, Shared, Vec};
use crate::stream::Ways;

impl Request {
    #[inline]
    pub(super) fn after_head(&self) -> AfterHead {
        AfterHead::of(self.method(), self.status())
    }

    /// Whether bytes after the head would reach the client as the program means them.
    #[inline]
    fn carries_body(&self) -> bool {
        matches!(self.after_head(), AfterHead::Body | AfterHead::Tunnel)
    }

    /// Whether the fields that the program gave its reply end the connection.
    #[inline]
    pub(super) fn reply_closes(&self) -> bool {
        let proxy_persists = || {
            [&self.input_headers, &self.output_headers]
                .iter()
                .all(|list| list.lists(b"Proxy-Connection", b"keep-alive"))
        };
        let closes = Persistence::of(&self.output_headers).close
            || self.flags.get().intersects(Flags::PROXY) && !proxy_persists();
        closes && self.after_head() != AfterHead::Tunnel
    }

    #[inline]
    fn set_status(&self, code: c_int, reason: Option<&[u8]>) -> Result<(), NoMemory> {
        let reason = CString::new(reason.unwrap_or_else(|| status::reason(code)))?;
        self.set_kind(Kind::Response);
        self.code.set(code);
        self.reason.set(Some(reason));
        Ok(())
    }

    /// Moves `body` to `output` as the next piece of the reply, or drops it if the reply can have none.
    #[inline]
    fn write_body(&self, output: &Buffer, body: &Buffer) -> buffer::Result<()> {
        if body.is_empty() {
            Ok(())
        } else if !self.carries_body() {
            body.drain(usize::MAX)
        } else if self.has(Bit::Chunked) {
            let size = body.len();
            output.add_all(&[Digits::hex(size as u64).as_bytes(), b"\r\n"])?;
            // A hook or a callback of the output may have changed the body under its size.
            if body.len() != size {
                return Err(buffer::Error::Invalid);
            }
            output.add_buffer(body)?;
            output.add(b"\r\n")
        } else {
            output.add_buffer(body)
        }
    }
}

impl Shared<Request> {
    /// Sends the output buffer and then `body` as the whole reply. The library frees the request afterwards.
    pub fn send_reply(&self, code: c_int, reason: Option<&[u8]>, body: Option<&Buffer>) {
        let Some(connection) = self.connection_for_final_reply(Phase::Handling) else { return };
        self.finish(&connection, |output| {
            body.map_or(Ok(()), |body| self.output().add_buffer(body))?;
            self.write_head(&connection, output, (code, reason), Some(self.output().len()))
        });
    }

    /// Replaces the reply's fields with those of a page about the error, sends it, and closes the connection.
    pub fn send_error(&self, code: c_int, reason: Option<&[u8]>) {
        // The reason may be the value of a field that is about to go.
        let reason = Vec::from_slice(reason.unwrap_or_else(|| status::reason(code)));
        let page = reason.as_ref().map_err(|_| NoMemory).and_then(|reason| status::error_page(code, reason));
        self.send_page(code, reason.as_deref().ok(), page);
    }

    /// Sends the head of a reply whose body follows in pieces, or an interim head that another reply follows.
    pub fn start_reply(&self, code: c_int, reason: Option<&[u8]>) {
        if let Some(connection) = self.connection_for_reply() {
            connection.phase.set(Phase::Streaming);
            self.stream_part(&connection, |output| {
                self.write_head(&connection, output, (code, reason), None)
            });
        }
    }

    /// Sends a piece of the body. `on_drained` is called when the output has been written.
    pub fn send_chunk(&self, chunk: &Buffer, on_drained: Option<OnDrained>) {
        let Some(connection) = self.connection_in(Phase::Streaming).filter(|_| !chunk.is_empty()) else {
            return;
        };
        // Where nothing is written, the callback would make a program produce its chunks without pause.
        connection.on_drained.set(on_drained.filter(|_| self.carries_body()));
        if connection.composing.get() {
            connection.hold_back(chunk).unwrap_or_else(|_| connection.break_stream());
        } else {
            self.stream_part(&connection, |output| self.write_body(output, chunk));
        }
    }

    /// Writes a part of a stream, and then what hooks and callbacks added to the reply meanwhile.
    fn stream_part(&self, connection: &Shared<Connection>, fill: impl FnOnce(&Buffer) -> buffer::Result<()>) {
        let mut sent = connection.send(fill);
        while let Some(later) = connection.held_back.take()
            && sent.is_ok()
            && connection.phase.get() == Phase::Streaming
        {
            sent = connection.send(|output| self.write_body(output, &later));
        }
        if sent.is_err() {
            connection.break_stream();
        }
        if connection.end_held_back.take() {
            self.end_reply();
        }
    }

    /// Ends a streamed reply. The library frees the request afterwards.
    pub fn end_reply(&self) {
        if let Some(connection) = self.connection_in(Phase::Streaming).filter(|it| it.composing.get()) {
            return connection.end_held_back.set(true);
        }
        let Some(connection) = self.connection_for_final_reply(Phase::Streaming) else { return };
        connection.on_drained.set(None);
        self.finish(
            &connection,
            |output| if self.has(Bit::Chunked) { output.add(b"0\r\n\r\n") } else { Ok(()) },
        );
    }

    pub(super) fn send_not_found(&self) {
        self.send_page(status::NOT_FOUND, None, self.target.with_bytes(status::not_found_page));
    }

    fn send_page(&self, code: c_int, reason: Option<&[u8]>, page: Result<Vec<u8>, NoMemory>) {
        let Some(connection) = self.connection_for_final_reply(Phase::Handling) else { return };
        let own_page = self.programs_page(&connection, code, reason);
        if !connection.is_current(self) {
            return self.free();
        }
        self.set_version(self.version().max(Version::HTTP_1_1));
        self.finish(&connection, |output| {
            match own_page {
                Some(page) => self.output().add_buffer(&page)?,
                None => self.output().add(&page?)?,
            }
            self.output_headers.clear();
            self.output_headers.append(b"Content-Type", b"text/html")?;
            self.output_headers.append(b"Connection", b"close")?;
            self.write_head(&connection, output, (code, reason), Some(self.output().len()))
        });
    }

    /// What the server's error callback has to say, if anything.
    fn programs_page(
        &self,
        connection: &Connection,
        code: c_int,
        reason: Option<&[u8]>,
    ) -> Option<Shared<Buffer>> {
        let writer = connection.server()?.page_writer.get()?;
        let reason = CString::new(reason.unwrap_or_else(|| status::reason(code))).ok()?;
        let page = Buffer::shared().ok().filter(|_| connection.is_current(self))?;
        (writer.call(self, &page, code, reason.to_bytes_with_nul()) >= 0 && !page.is_empty()).then_some(page)
    }

    /// Writes the head, and whatever the program has put in the output buffer.
    #[inline]
    fn write_head(
        &self,
        connection: &Connection,
        output: &Buffer,
        (code, reason): (c_int, Option<&[u8]>),
        length: Option<usize>,
    ) -> buffer::Result<()> {
        let server = connection.server().ok_or(buffer::Error::Invalid)?;
        self.set_status(code, reason)?;
        let head = self.reply_head(connection, server, length)?;
        let head = &head[if connection.sent_first_byte.take() { FIRST_BYTE.len() } else { 0 }..];
        if self.carries_body() && !self.has(Bit::Chunked) {
            return output.add_with_head(head, self.output());
        }
        output.add(head)?;
        self.write_body(output, self.output())
    }

    #[inline]
    fn finish(&self, connection: &Shared<Connection>, fill: impl FnOnce(&Buffer) -> buffer::Result<()>) {
        connection.phase.set(Phase::Writing);
        if connection.send(fill).is_err() {
            connection.free();
            self.free();
        }
    }

    /// The connection, if the reply can start now. A request that is still arriving is read no further.
    pub(in crate::http) fn connection_for_reply(&self) -> Option<Shared<Connection>> {
        self.connection_in(Phase::Handling).or_else(|| self.connection().filter(|it| it.turn_to_reply()))
    }

    /// The connection, if the reply has got as far as `phase` and has not been finished.
    fn connection_in(&self, phase: Phase) -> Option<Shared<Connection>> {
        self.connection().filter(|connection| self.has_reached(connection, phase) && !self.has(Bit::Finished))
    }

    /// After an interim head, the reply has yet to start.
    #[inline]
    fn has_reached(&self, connection: &Connection, phase: Phase) -> bool {
        let actual = connection.phase.get();
        actual == phase || actual == Phase::Streaming && self.after_head() == AfterHead::Response
    }

    /// The connection for a call after which the program lets go of the request. If the reply has not got
    /// as far as `phase`, or its client has gone, the request and its connection end here.
    #[inline]
    fn connection_for_final_reply(&self, phase: Phase) -> Option<Shared<Connection>> {
        if self.has(Bit::Finished) {
            return None;
        }
        self.set_bit(Bit::Finished, true);
        match self.connection() {
            Some(connection) if self.has_reached(&connection, phase) => return Some(connection),
            Some(connection) if phase == Phase::Handling && connection.turn_to_reply() => {
                return Some(connection);
            }
            Some(connection) => connection.free(),
            None => {}
        }
        self.free();
        None
    }
}

impl Shared<Connection> {
    /// Keeps a piece that the program sent in the middle of another.
    #[cold]
    fn hold_back(&self, chunk: &Buffer) -> buffer::Result<()> {
        let fresh = Buffer::shared()?;
        let held = self.held_back.take().unwrap_or(fresh);
        self.held_back.set(Some(held.clone()));
        held.add_buffer(chunk)
    }

    /// A part of the stream was lost, so nothing more is sent.
    fn break_stream(&self) {
        if self.phase.get() == Phase::Streaming {
            self.break_off();
        }
    }

    /// Moves no more bytes, and closes from the loop.
    #[cold]
    pub(in crate::http) fn break_off(&self) {
        self.phase.set(Phase::Broken);
        self.stream.disable(Ways::BOTH);
        self.abandon_soon();
    }
}
