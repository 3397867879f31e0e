//! Writes a message into as much room as it may take.

use super::{DATAGRAM_LIMIT, Edns, HEADER_LEN, Header, Name, Question, Type};

/// How many labels are remembered as targets for compression.
const TARGET_LIMIT: usize = 64;
/// A pointer has 14 bits.
const POINTER_REACH: usize = 0x4000;
const OPT_LEN: usize = 11;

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

struct Full;

/// Takes the questions and then the records, section by section.
///
/// The message is well formed after every call: an entry that does not fit is left out whole, with
/// all that follow it.
pub struct Writer<Room = [u8; DATAGRAM_LIMIT]> {
    room: Room,
    len: usize,
    /// The end of the room, less what is kept for an OPT record.
    limit: usize,
    is_full: bool,
    /// Where labels were written out in full.
    targets: [u16; TARGET_LIMIT],
    target_count: usize,
}

impl Writer {
    pub fn new(id: u16, flags: u16) -> Self {
        Self::within([0; _], id, flags)
    }

    /// A recursive query for one question.
    pub fn query(id: u16, question: &Question) -> Self {
        let mut writer = Self::new(id, Header::RECURSION_DESIRED);
        writer.question(question);
        writer
    }
}

impl<Room: AsRef<[u8]> + AsMut<[u8]>> Writer<Room> {
    /// `room` is zeroed, and holds from 512 to 65,535 bytes.
    pub fn within(room: Room, id: u16, flags: u16) -> Self {
        let limit = room.as_ref().len();
        let mut writer =
            Self { room, len: HEADER_LEN, limit, is_full: false, targets: [0; _], target_count: 0 };
        writer.update(0, |_| id);
        writer.update(2, |_| flags);
        writer
    }

    /// Makes sure that [`Self::end_with`] finds room, however much is left out before it.
    pub fn keep_room_for_edns(&mut self) {
        self.limit = self.room.as_ref().len() - OPT_LEN;
    }

    pub fn end_with(&mut self, Edns { size, version, code }: Edns) {
        let ([kind_high, kind_low], [size_high, size_low]) = (Type::OPT.0.to_be_bytes(), size.to_be_bytes());
        let record: [u8; OPT_LEN] = [0, kind_high, kind_low, size_high, size_low, code, version, 0, 0, 0, 0];
        self.limit = self.room.as_ref().len();
        if self.put(&record).is_ok() {
            self.update(10, |count| count + 1);
        }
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
            let start = writer.len;
            match data {
                Data::Bytes(bytes) => writer.put(bytes)?,
                Data::Name(name) => writer.put_name(name)?,
            }
            let len = (writer.len - start) as u16;
            writer.update(start - 2, |_| len);
            Ok(())
        });
    }

    /// Whether an entry was left out.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn datagram(&self) -> &[u8] {
        &self.room.as_ref()[..self.len]
    }

    fn entry(
        &mut self,
        counter: usize,
        is_required: bool,
        write: impl FnOnce(&mut Self) -> Result<(), Full>,
    ) {
        let start = self.len;
        if !self.is_full && write(self).is_ok() {
            return self.update(counter, |count| count + 1);
        }
        self.len = start;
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
            if let Some(slot) = self.targets.get_mut(self.target_count).filter(|_| self.len < POINTER_REACH) {
                *slot = self.len as u16;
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
            match self.datagram().get(position..) {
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
        let end = self.len + bytes.len();
        self.room.as_mut()[..self.limit].get_mut(self.len..end).ok_or(Full)?.copy_from_slice(bytes);
        self.len = end;
        Ok(())
    }

    fn update(&mut self, position: usize, change: impl FnOnce(u16) -> u16) {
        let field = &mut self.room.as_mut()[position..position + 2];
        field.copy_from_slice(&change(u16::from_be_bytes([field[0], field[1]])).to_be_bytes());
    }
}
