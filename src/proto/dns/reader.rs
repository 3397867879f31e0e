//! Reads a message from front to back.

use super::{Header, Malformed, Name, Question, Type};

/// A name has at most 127 labels, and no encoder needs more than one pointer for each.
const POINTER_LIMIT: usize = 128;

/// A position in a message. Copy it to read a part twice.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    message: &'a [u8],
    position: usize,
}

/// One resource record.
pub struct Record<'a> {
    pub owner: Name,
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

    pub fn record(&mut self) -> Result<Record<'a>, Malformed> {
        let Question { name: owner, kind, class } = self.question()?;
        let ttl = self.ttl()?;
        let len = self.u16()?;
        let position = self.position;
        let data = self.bytes(usize::from(len))?;
        let inside = Self { message: &self.message[..self.position], position };
        Ok(Record { owner, kind, class, ttl, data, inside })
    }

    pub(super) fn name(&mut self) -> Result<Name, Malformed> {
        let mut name = Name::ROOT;
        let mut cursor = *self;
        let mut pointers = 0;
        loop {
            let start = cursor.position;
            let [first] = cursor.array()?;
            let mut target = None;
            match first {
                0 => {}
                0xc0.. => {
                    let [second] = cursor.array()?;
                    target = Some(usize::from(u16::from_be_bytes([first & 0x3f, second])));
                }
                len => name.push_label(cursor.bytes(usize::from(len))?).map_err(|_| Malformed)?,
            }
            if pointers == 0 {
                self.position = cursor.position;
            }
            match target {
                None if first == 0 => return Ok(name),
                None => {}
                Some(target) if target < start && pointers < POINTER_LIMIT => {
                    pointers += 1;
                    cursor.position = target;
                }
                Some(_) => return Err(Malformed),
            }
        }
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
    /// The data of a CNAME or PTR record.
    pub fn target(&self) -> Result<Name, Malformed> {
        let mut inside = self.inside;
        let name = inside.name()?;
        if inside.position == inside.message.len() { Ok(name) } else { Err(Malformed) }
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
