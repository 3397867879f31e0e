//! What a reply says about the question that was asked.

use super::{Header, Malformed, Name, Question, Reader, Record, ResponseCode, Type};
use crate::mem::{NoMemory, Vec};

/// How often the answers are read again in search of aliases that are out of order.
const ALIAS_PASSES: usize = 16;

/// A reply to our question that is well formed throughout.
pub struct Reply<'a> {
    pub code: ResponseCode,
    /// The server had more to say. The records of such a reply are not looked at.
    pub truncated: bool,
    /// How long the absence of an answer may be cached.
    pub negative_ttl: u32,
    question: &'a Question,
    answers: Reader<'a>,
    count: u16,
    has_aliases: bool,
}

/// The records that answer a question.
pub struct Answer {
    /// The addresses end to end, or the text of a PTR record. Never empty.
    pub data: Vec<u8>,
    /// The shortest lifetime among the records used.
    pub ttl: u32,
    /// The text of the name that the aliases lead to; empty if there are none.
    pub canonical: Vec<u8>,
}

impl<'a> Reply<'a> {
    /// Accepts `message` only if it is a response to `question` alone. The caller matches the id.
    pub fn check(message: &'a [u8], question: &'a Question) -> Result<Self, Malformed> {
        let (header, mut reader) = Reader::open(message)?;
        let is_response = header.has(Header::RESPONSE) && !header.has(Header::OPCODE);
        if !is_response || header.questions != 1 {
            return Err(Malformed);
        }
        reader.expect(question)?;
        let mut reply = Self {
            code: ResponseCode(header.flags & Header::RESPONSE_CODE),
            truncated: header.has(Header::TRUNCATED),
            negative_ttl: 0,
            question,
            answers: reader,
            count: 0,
            has_aliases: false,
        };
        if reply.truncated {
            return Ok(reply);
        }
        reply.count = header.answers;
        for _ in 0..header.answers {
            let record = reader.record()?;
            if record.class == question.class {
                check_data(&record)?;
                reply.has_aliases |= record.kind == Type::CNAME;
            }
        }
        for _ in 0..header.authorities {
            let record = reader.record()?;
            if record.kind == Type::SOA && record.class == question.class {
                reply.negative_ttl = record.negative_ttl()?;
            }
        }
        for _ in 0..header.additionals {
            reader.record()?;
        }
        Ok(reply)
    }

    /// Gathers the records of the type asked for that belong to the name asked for, or to the name
    /// that its aliases lead to. Of PTR records it takes the first.
    pub fn answer(&self) -> Result<Option<Answer>, NoMemory> {
        let Question { name, kind, .. } = self.question;
        let alias = self.follow_aliases();
        let mut answer = Answer { data: Vec::new(), ttl: u32::MAX, canonical: Vec::new() };
        if let Some((target, ttl)) = &alias {
            answer.ttl = *ttl;
            append_text(&mut answer.canonical, target)?;
        }
        let is_ours = |record: &Record| {
            record.points_to_question()
                || record.belongs_to(name)
                || alias.as_ref().is_some_and(|(target, _)| record.belongs_to(target))
        };
        for record in self.records(*kind).filter(is_ours) {
            answer.ttl = answer.ttl.min(record.ttl);
            if kind.address_len().is_some() {
                answer.data.extend_from_slice(record.data)?;
            } else if let Ok(target) = record.target() {
                append_text(&mut answer.data, &target)?;
                break;
            }
        }
        Ok((!answer.data.is_empty()).then_some(answer))
    }

    /// The end of the chain of aliases, and the shortest lifetime along it.
    fn follow_aliases(&self) -> Option<(Name, u32)> {
        if !self.has_aliases {
            return None;
        }
        let mut end = None;
        for _ in 0..ALIAS_PASSES {
            let mut moved = false;
            for record in self.records(Type::CNAME) {
                let (name, ttl) = end.unwrap_or((self.question.name, u32::MAX));
                if record.belongs_to(&name) {
                    end = Some((record.target().ok()?, ttl.min(record.ttl)));
                    moved = true;
                }
            }
            if !moved {
                break;
            }
        }
        end
    }

    fn records(&self, kind: Type) -> impl Iterator<Item = Record<'a>> {
        let (mut reader, class) = (self.answers, self.question.class);
        (0..self.count)
            .map_while(move |_| reader.record().ok())
            .filter(move |record| record.kind == kind && record.class == class)
    }
}

fn check_data(record: &Record) -> Result<(), Malformed> {
    let is_sound = match record.kind.address_len() {
        // libevent's server packs several addresses into one record.
        Some(len) => !record.data.is_empty() && record.data.len().is_multiple_of(len),
        None if matches!(record.kind, Type::CNAME | Type::PTR) => record.target()?.to_text().is_ok(),
        None => true,
    };
    if is_sound { Ok(()) } else { Err(Malformed) }
}

fn append_text(text: &mut Vec<u8>, name: &Name) -> Result<(), NoMemory> {
    name.to_text().map_or(Ok(()), |name| text.extend_from_slice(&name))
}
