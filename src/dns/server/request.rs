//! A query that the program holds, and the reply that it builds.

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_int;

use super::Port;
use super::tcp::Client;
use crate::dns::RECEIVE_LIMIT;
use crate::dns::layout::{QuestionView, RequestView};
use crate::dns::wire::{
    BadName, DATAGRAM_LIMIT, Data, Edns, Header, Name, Question, Reader, Section, Type, Writer,
};
use crate::mem::cell::lend;
use crate::mem::{NoMemory, Shared, Vec};
use crate::sys::address::SocketAddress;

/// `EVDNS_FLAGS_AA` and `EVDNS_FLAGS_RD`. Despite its name, the second is "recursion available".
const PROGRAM_FLAGS: c_int = 0x0480;
/// The most that UDP carries over IPv4.
const UDP_LIMIT: usize = 65_507;
/// More than a datagram can hold. Over TCP, each six bytes could else become a name of 255.
const QUESTION_LIMIT: u16 = 300;

/// An argument was bad or memory ran out. The request is as it was.
#[derive(Clone, Copy, Debug)]
pub struct Refused;

impl From<NoMemory> for Refused {
    fn from(_: NoMemory) -> Self {
        Self
    }
}

impl From<BadName> for Refused {
    fn from(_: BadName) -> Self {
        Self
    }
}

/// The data for a reply.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    /// The text of a name.
    Name(&'a [u8]),
    /// Addresses end to end.
    Addresses(&'a [u8]),
}

#[derive(Clone, Copy)]
enum Form {
    Bytes,
    Name,
    Addresses,
}

/// How the addresses of one call are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Packing {
    RecordForEach,
    /// Only libevent's resolver reads this form, so it is for replies that fit in no other way.
    OneRecord,
}

struct Item {
    section: Section,
    kind: Type,
    class: u16,
    ttl: u32,
    form: Form,
    /// The text of the owner's name, and from `owner_len` on the content.
    bytes: Vec<u8>,
    owner_len: usize,
}

/// Starts with `struct evdns_server_request`. The program holds one count until it ends the request.
#[repr(C)]
pub struct Request {
    view: RequestView,
    port: Shared<Port>,
    client: SocketAddress,
    /// With none, it came as a datagram.
    connection: Option<Shared<Client>>,
    edns: Option<Edns>,
    id: u16,
    items: Cell<Vec<Item>>,
}

impl Request {
    /// Gives nothing for a response, if the questions are missing, too many or malformed, or if memory runs out.
    pub(super) fn parse(
        port: &Shared<Port>,
        message: &[u8],
        client: SocketAddress,
        connection: Option<&Shared<Client>>,
    ) -> Option<Shared<Self>> {
        let (header, mut reader) = Reader::open(message).ok()?;
        if !(1..=QUESTION_LIMIT).contains(&header.questions) || header.has(Header::RESPONSE) {
            return None;
        }
        let mut questions = Vec::with_capacity(1).ok()?;
        for _ in 0..header.questions {
            let Question { name, kind, class } = reader.question().ok()?;
            questions.push(UnsafeCell::new(QuestionView::new(kind.0, class, &name.to_text().ok()?))).ok()?;
        }
        let flags = header.flags & (Header::RECURSION_DESIRED | Header::CHECKING_DISABLED);
        let view = RequestView::new(flags.into(), questions).ok()?;
        let edns = port.knows_edns.then(|| reader.edns(&header)).flatten();
        let (port, connection) = (port.clone(), connection.cloned());
        Shared::new(Self { view, port, client, connection, edns, id: header.id, items: Cell::default() }).ok()
    }

    /// The reply to such a request says BADVERS, and the program does not see it.
    pub(super) fn has_unknown_version(&self) -> bool {
        self.edns.is_some_and(|edns| edns.version > 0)
    }

    fn reply_limit(&self) -> usize {
        let offered = self.edns.map_or(0, |edns| edns.size.into());
        if self.connection.is_some() { u16::MAX.into() } else { offered.clamp(DATAGRAM_LIMIT, UDP_LIMIT) }
    }

    pub fn client(&self) -> &SocketAddress {
        &self.client
    }

    pub fn set_flags(&self, flags: c_int) {
        self.view.flags.set(self.view.flags.get() & !PROGRAM_FLAGS | flags);
    }

    pub fn add(
        &self,
        section: Section,
        owner: &[u8],
        kind: Type,
        class: u16,
        ttl: u32,
        content: Content,
    ) -> Result<(), Refused> {
        Name::from_text(owner)?;
        let (form, content) = match content {
            Content::Bytes(bytes) => (Form::Bytes, bytes),
            Content::Name(text) => Name::from_text(text).map(|_| (Form::Name, text))?,
            Content::Addresses(bytes) => (Form::Addresses, bytes),
        };
        let mut bytes = Vec::with_capacity(owner.len() + content.len())?;
        bytes.extend_from_slice(owner)?;
        bytes.extend_from_slice(content)?;
        let _guard = self.port.lock.acquire();
        let item = Item { section, kind, class, ttl, form, bytes, owner_len: owner.len() };
        Ok(lend(&self.items, |items| items.push(item))?)
    }

    /// Sends the reply and ends the request. `code` is a response code, with any of the program's flags.
    pub fn respond(&self, code: c_int) -> Result<(), Refused> {
        if code & !(PROGRAM_FLAGS | c_int::from(Header::RESPONSE_CODE)) != 0 {
            return Err(Refused);
        }
        let _guard = self.port.lock.acquire();
        let flags = Header::RESPONSE | (self.view.flags.get() | code) as u16;
        let mut large = Vec::new();
        let mut writer = self.write([0; DATAGRAM_LIMIT], flags, Packing::RecordForEach)?;
        if writer.is_full() && self.reply_limit() > DATAGRAM_LIMIT {
            large.resize(self.reply_limit(), 0)?;
            return self.send(self.write(&mut large[..], flags, Packing::RecordForEach)?.datagram());
        } else if writer.is_full() && self.edns.is_none() {
            writer = Some(self.write([0; _], flags, Packing::OneRecord)?)
                .filter(|packed| !packed.is_full())
                .unwrap_or(writer);
        }
        self.send(writer.datagram())
    }

    fn send(&self, reply: &[u8]) -> Result<(), Refused> {
        match &self.connection {
            Some(connection) => connection.queue_reply(reply)?,
            None => self.port.send(reply, &self.client)?,
        }
        self.dismiss();
        Ok(())
    }

    fn write<R: AsRef<[u8]> + AsMut<[u8]>>(
        &self,
        room: R,
        flags: u16,
        packing: Packing,
    ) -> Result<Writer<R>, BadName> {
        let mut writer = Writer::within(room, self.id, flags);
        let adds_edns =
            self.edns.is_some() && lend(&self.items, |items| items.iter().all(|item| item.kind != Type::OPT));
        if adds_edns {
            writer.keep_room_for_edns();
        }
        self.view.for_each_question(|kind, class, name| {
            if let Ok(name) = Name::from_text(name) {
                writer.question(&Question { name, kind: Type(kind), class });
            }
        });
        lend(&self.items, |items| {
            Section::ALL
                .into_iter()
                .flat_map(|section| items.iter().filter(move |item| item.section == section))
                .try_for_each(|item| item.write(&mut writer, packing))
        })?;
        if adds_edns {
            writer.end_with(Edns {
                size: RECEIVE_LIMIT as u16,
                version: 0,
                code: self.has_unknown_version().into(),
            });
        }
        Ok(writer)
    }

    /// Ends the request with no further reply.
    pub fn dismiss(&self) {
        let _guard = self.port.lock.acquire();
        self.connection.as_ref().inspect(|connection| connection.end_request());
        self.port.end_request();
    }
}

impl Item {
    fn write(
        &self,
        writer: &mut Writer<impl AsRef<[u8]> + AsMut<[u8]>>,
        packing: Packing,
    ) -> Result<(), BadName> {
        let (owner, content) = self.bytes.split_at(self.owner_len);
        let key = Question { name: Name::from_text(owner)?, kind: self.kind, class: self.class };
        let mut record = |data| writer.record(self.section, &key, self.ttl, data);
        let target;
        match (self.form, self.kind.address_len()) {
            (Form::Addresses, Some(len)) if packing == Packing::RecordForEach => {
                content.chunks(len).map(Data::Bytes).for_each(record)
            }
            (Form::Name, _) => {
                target = Name::from_text(content)?;
                record(Data::Name(&target));
            }
            _ => record(Data::Bytes(content)),
        }
        Ok(())
    }
}
