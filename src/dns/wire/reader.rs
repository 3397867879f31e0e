//! Reads a message from front to back.

use super::name::{LABEL_LIMIT, WIRE_LIMIT};
use super::{Edns, Header, Malformed, Name, Question, Type};

/// A name has at most 128 labels, and no encoder needs more than one pointer for each. This also ends loops.
const POINTER_LIMIT: usize = 128;

/// A position in a message. Copy it to read a part twice.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    message: &'a [u8],
    position: usize,
}

/// One resource record.
pub struct Record<'a> {
    /// Stands at the owner's name, which is compared where it lies.
    pub owner: Reader<'a>,
    pub kind: Type,
    pub class: u16,
    pub ttl: u32,
    pub data: &'a [u8],
    /// Stands at the start of the data, and ends where that does.
    inside: Reader<'a>,
}

impl<'a> Reader<'a> {
    /// Reads the header, and stands before the first question.
    pub fn open(message: &'a [u8]) -> Result<(Header, Self), Malformed> {
        let mut reader = Self { message, position: 0 };
        let header = Header {
            id: reader.u16()?,
            flags: reader.u16()?,
            questions: reader.u16()?,
            answers: reader.u16()?,
            authorities: reader.u16()?,
            additionals: reader.u16()?,
        };
        Ok((header, reader))
    }

    pub fn question(&mut self) -> Result<Question, Malformed> {
        Ok(Question { name: self.name()?, kind: Type(self.u16()?), class: self.u16()? })
    }

    /// Reads a question, and tells whether it has `name`.
    pub(super) fn question_is_about(&mut self, name: &Name) -> Result<bool, Malformed> {
        let mut after = *self;
        let is_same = after.expect_name(name).is_ok();
        if is_same {
            *self = after
        } else {
            self.labels(|_| Ok(()))?
        }
        self.bytes(4).map(|_type_and_class| is_same)
    }

    pub fn record(&mut self) -> Result<Record<'a>, Malformed> {
        let owner = *self;
        self.labels(|_| Ok(()))?;
        let (kind, class, ttl) = (Type(self.u16()?), self.u16()?, self.ttl()?);
        let len = self.u16()?;
        let position = self.position;
        let data = self.bytes(usize::from(len))?;
        let inside = Self { message: &self.message[..self.position], position };
        Ok(Record { owner, kind, class, ttl, data, inside })
    }

    /// Looks for an OPT record, from the end of the questions.
    pub fn edns(mut self, header: &Header) -> Option<Edns> {
        let before = usize::from(header.answers) + usize::from(header.authorities);
        let records = (0..before + usize::from(header.additionals)).map_while(|_| self.record().ok());
        let record = records.skip(before).find(|record| record.kind == Type::OPT)?;
        let [code, version, ..] = record.ttl.to_be_bytes();
        Some(Edns { size: record.class, version, code })
    }

    pub fn name(&mut self) -> Result<Name, Malformed> {
        let mut name = Name::ROOT;
        self.labels(|label| name.push_label(label).map_err(|_| Malformed))?;
        Ok(name)
    }

    fn expect_name(&mut self, expected: &Name) -> Result<(), Malformed> {
        // A reply nearly always repeats the question's very bytes.
        let here = self.message.get(self.position..).unwrap_or_default();
        if let Some([0, ..]) = here.strip_prefix(expected.wire()) {
            self.position += expected.wire().len() + 1;
            return Ok(());
        }
        let mut rest = expected.labels();
        self.labels(|label| {
            let same = rest.next().filter(|&other| label == other || label.eq_ignore_ascii_case(other));
            same.map(drop).ok_or(Malformed)
        })?;
        if rest.next().is_none() { Ok(()) } else { Err(Malformed) }
    }

    /// Reads a name, and shows each label to `visit`.
    fn labels(&mut self, mut visit: impl FnMut(&[u8]) -> Result<(), Malformed>) -> Result<(), Malformed> {
        let mut cursor = *self;
        // Where the name's own bytes end: after its first pointer, if it has one.
        let mut end = None;
        let (mut pointers, mut wire_len) = (0, 0);
        loop {
            match cursor.array()? {
                [0] => break,
                [high @ 0xc0..=0xff] => {
                    let [low] = cursor.array()?;
                    end.get_or_insert(cursor.position);
                    cursor.position = usize::from(u16::from_be_bytes([high & 0x3f, low]));
                    pointers += 1;
                    if pointers > POINTER_LIMIT {
                        return Err(Malformed);
                    }
                }
                [len] => {
                    let label = cursor.bytes(usize::from(len))?;
                    wire_len += 1 + label.len();
                    if label.len() > LABEL_LIMIT || wire_len >= WIRE_LIMIT {
                        return Err(Malformed);
                    }
                    visit(label)?;
                }
            }
        }
        self.position = end.unwrap_or(cursor.position);
        Ok(())
    }

    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        let bytes = self.message.get(self.position..self.position + len).ok_or(Malformed)?;
        self.position += len;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.bytes(N)?.try_into().map_err(|_| Malformed)
    }

    fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().map(u16::from_be_bytes)
    }

    /// A value with the top bit set counts as zero (RFC 2181, section 8).
    fn ttl(&mut self) -> Result<u32, Malformed> {
        Ok(i32::from_be_bytes(self.array()?).max(0).unsigned_abs())
    }
}

impl Record<'_> {
    /// Ignores ASCII case.
    pub(super) fn belongs_to(&self, name: &Name) -> bool {
        { self.owner }.expect_name(name).is_ok()
    }

    /// The data of a CNAME or PTR record.
    pub fn target(&self) -> Result<Name, Malformed> {
        { self.inside }.name()
    }

    /// How long an SOA record lets a negative answer be kept (RFC 2308, section 5).
    pub fn negative_ttl(&self) -> Result<u32, Malformed> {
        let mut inside = self.inside;
        let _primary = inside.name()?;
        let _mailbox = inside.name()?;
        let _serial_and_timers = inside.bytes(16)?;
        Ok(self.ttl.min(inside.ttl()?))
    }
}
