//! The head of a reply: the program's fields, and those that it left to the library.

use super::Server;
use crate::flags;
use crate::http::layout::Flags;
use crate::http::request::Bit;
use crate::http::wire::framing::{AfterHead, Fields, Persistence};
use crate::http::wire::text::Digits;
use crate::http::wire::write::Head;
use crate::http::wire::{Version, framing};
use crate::http::{Connection, Request};
use crate::mem::{NoMemory, Vec};
use crate::sys::clock;

const CONNECTION: &[u8] = b"Connection";
const DATE: &[u8] = b"Date";
const ENCODING: &[u8] = b"Transfer-Encoding";
const LENGTH: &[u8] = b"Content-Length";
const TYPE: &[u8] = b"Content-Type";

flags! {
    /// Which of the fields that the library would add the program has given.
    struct Given: u8 {
        const CONNECTION = 1;
        const DATE = 2;
        const ENCODING = 4;
        const LENGTH = 8;
        const TYPE = 16;
    }
}

impl Given {
    #[inline]
    fn named(name: &[u8]) -> Self {
        let is = |known: &[u8]| name == known || name.eq_ignore_ascii_case(known);
        Self::CONNECTION.when(is(CONNECTION))
            | Self::DATE.when(is(DATE))
            | Self::ENCODING.when(is(ENCODING))
            | Self::LENGTH.when(is(LENGTH))
            | Self::TYPE.when(is(TYPE))
    }
}

impl Request {
    /// Returns the head, and adds the library's fields to the list, where the program can read them
    /// afterwards. A stream has no `length`.
    pub(super) fn reply_head(
        &self,
        connection: &Connection,
        server: &Server,
        length: Option<usize>,
    ) -> Result<Vec<u8>, NoMemory> {
        let (fields, version, after_head) = (&self.output_headers, self.version(), self.after_head());
        let mut asked = Persistence::of(&self.input_headers);
        asked.close |=
            connection.is_last.get() && !matches!(after_head, AfterHead::Tunnel | AfterHead::Response);
        if asked.close {
            fields.take(CONNECTION);
            fields.take(b"Proxy-Connection");
        }

        let mut head = self.reason.with_bytes(|reason| Head::response(version, self.status(), reason))?;
        let mut given = Given::NONE;
        fields.try_each(|name, value| {
            given |= Given::named(name);
            head.field(name, value)
        })?;

        let modern = version >= Version::HTTP_1_1;
        let unframed = after_head == AfterHead::Body && !given.intersects(Given::LENGTH | Given::ENCODING);
        let persists = asked.persists(version)
            && (modern || length.is_some() || !unframed)
            && !framing::is_chunked_too_early(&self.input_headers, version);
        let chunked =
            length.is_none() && modern && after_head == AfterHead::Body && !given.intersects(Given::LENGTH);
        connection.spent.set(!persists && after_head != AfterHead::Tunnel);
        self.set_bit(Bit::Chunked, chunked);

        let list = |name, value: &[u8]| fields.append_reusing(&server.spares.output, name, value);
        let add = |head: &mut Head, name, value: &[u8]| {
            head.own_field(name, value).and_then(|()| list(name, value))
        };
        if chunked && !fields.lists(ENCODING, b"chunked") {
            add(&mut head, ENCODING, b"chunked")?;
        }
        if modern && !given.intersects(Given::DATE) {
            server.date.set(server.date.get().at(clock::widen(clock::realtime().tv_sec))?);
            add(&mut head, DATE, server.date.get().as_bytes())?;
        } else if !modern && persists && !given.intersects(Given::CONNECTION) {
            add(&mut head, CONNECTION, b"keep-alive")?;
        }
        if let Some(length) = length.filter(|_| unframed && (modern || persists)) {
            add(&mut head, LENGTH, Digits::decimal(length as u64).as_bytes())?;
        }
        if after_head == AfterHead::Body && server.content_type.is_set() && !given.intersects(Given::TYPE) {
            server.content_type.with_bytes(|text| head.field(TYPE, text).and_then(|()| list(TYPE, text)))?;
        }
        if asked.close && !self.flags.get().intersects(Flags::PROXY) {
            add(&mut head, CONNECTION, b"close")?;
        }
        head.finish()
    }
}
