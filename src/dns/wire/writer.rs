//! Writes a message that fits a UDP datagram.

use super::{DATAGRAM_LIMIT, HEADER_LEN, Header, Name, Question};

/// How many labels are remembered as targets for compression.
const TARGET_LIMIT: usize = 64;

/// The parts of a message that hold records, in their order on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Answer,
    Authority,
    Additional,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Answer, Self::Authority, Self::Additional];
}

/// The data of a record.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    Bytes(&'a [u8]),
    Name(&'a Name),
}

/// A finished message.
#[derive(Clone, Copy)]
pub struct Datagram {
    bytes: [u8; DATAGRAM_LIMIT],
    len: usize,
}

impl core::ops::Deref for Datagram {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

struct Full;

/// Takes the questions and then the records, section by section.
///
/// The message is well formed after every call: an entry that does not fit is left out whole, with
/// all that follow it.
pub struct Writer {
    out: Datagram,
    is_full: bool,
    /// Where labels were written out in full.
    targets: [u16; TARGET_LIMIT],
    target_count: usize,
}

impl Writer {
    pub fn new(id: u16, flags: u16) -> Self {
        let out = Datagram { bytes: [0; DATAGRAM_LIMIT], len: HEADER_LEN };
        let mut writer = Self { out, is_full: false, targets: [0; TARGET_LIMIT], target_count: 0 };
        writer.update(0, |_| id);
        writer.update(2, |_| flags);
        writer
    }

    /// A recursive query for one question.
    pub fn query(id: u16, question: &Question) -> Self {
        let mut writer = Self::new(id, Header::RECURSION_DESIRED);
        writer.question(question);
        writer
    }

    pub fn question(&mut self, question: &Question) {
        self.entry(4, true, |writer| writer.put_question(question));
    }

    /// Adds a record whose owner, type and class are those of `key`.
    pub fn record(&mut self, section: Section, key: &Question, ttl: u32, data: Data) {
        // Leaving out additional records is not truncation (RFC 2181, section 9).
        self.entry(6 + 2 * section as usize, section != Section::Additional, |writer| {
            writer.put_question(key)?;
            writer.put(&ttl.to_be_bytes())?;
            writer.put(&[0, 0])?;
            let start = writer.out.len;
            match data {
                Data::Bytes(bytes) => writer.put(bytes)?,
                Data::Name(name) => writer.put_name(name)?,
            }
            let len = (writer.out.len - start) as u16;
            writer.update(start - 2, |_| len);
            Ok(())
        });
    }

    /// Whether an entry was left out.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn datagram(&self) -> &Datagram {
        &self.out
    }

    fn entry(
        &mut self,
        counter: usize,
        is_required: bool,
        write: impl FnOnce(&mut Self) -> Result<(), Full>,
    ) {
        let start = self.out.len;
        if !self.is_full && write(self).is_ok() {
            return self.update(counter, |count| count + 1);
        }
        self.out.len = start;
        self.is_full = true;
        if is_required {
            self.update(2, |flags| flags | Header::TRUNCATED);
        }
    }

    fn put_question(&mut self, question: &Question) -> Result<(), Full> {
        self.put_name(&question.name)?;
        self.put(&question.kind.0.to_be_bytes())?;
        self.put(&question.class.to_be_bytes())
    }

    fn put_name(&mut self, name: &Name) -> Result<(), Full> {
        // The labels of this very name are no targets yet: what follows them is still unwritten.
        let known = self.target_count;
        let mut rest = name.wire();
        for label in name.labels() {
            if let Some(target) = self.targets[..known].iter().find(|&&target| self.spells(target, rest)) {
                return self.put(&(0xc000 | target).to_be_bytes());
            }
            if let Some(slot) = self.targets.get_mut(self.target_count) {
                *slot = self.out.len as u16;
                self.target_count += 1;
            }
            let (first, others) = rest.split_at(1 + label.len());
            self.put(first)?;
            rest = others;
        }
        self.put(&[0])
    }

    /// Whether the name written at `target` is `wire`, in the same case.
    fn spells(&self, target: u16, mut wire: &[u8]) -> bool {
        let mut position = usize::from(target);
        loop {
            match self.out.get(position..) {
                Some([0, ..]) => return wire.is_empty(),
                Some(&[high @ 0xc0..=0xff, low, ..]) => {
                    position = usize::from(u16::from_be_bytes([high & 0x3f, low]))
                }
                Some(here @ [len, ..]) => {
                    let len = 1 + usize::from(*len);
                    let Some(rest) = here.get(..len).and_then(|label| wire.strip_prefix(label)) else {
                        return false;
                    };
                    wire = rest;
                    position += len;
                }
                _ => return false,
            }
        }
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Full> {
        let end = self.out.len + bytes.len();
        self.out.bytes.get_mut(self.out.len..end).ok_or(Full)?.copy_from_slice(bytes);
        self.out.len = end;
        Ok(())
    }

    fn update(&mut self, position: usize, change: impl FnOnce(u16) -> u16) {
        let field = &mut self.out.bytes[position..position + 2];
        field.copy_from_slice(&change(u16::from_be_bytes([field[0], field[1]])).to_be_bytes());
    }
}
