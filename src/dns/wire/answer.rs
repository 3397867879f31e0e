//! What a reply says about the question that was asked.
//!
//! Whoever can match a query's id and name can forge any answer, so being strict about the rest would guard
//! nothing. A reply is read as far as it makes sense.

use super::{Header, Malformed, Name, Question, Reader, Record, ResponseCode, Type};
use crate::mem::{NoMemory, Vec};

/// How often the answers are read again in search of aliases that are out of order.
const ALIAS_PASSES: usize = 16;

/// A reply to our question.
pub struct Reply<'a> {
    pub code: ResponseCode,
    /// The server had more to say.
    pub truncated: bool,
    /// Some of the answers cannot be read. Those before them can.
    pub damaged: bool,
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
    /// Accepts a response that repeats the name of `question`, or that has no question and gives no
    /// records, as a server's bare refusal does. The caller matches the id.
    pub fn check(message: &'a [u8], question: &'a Question) -> Result<Self, Malformed> {
        let (header, mut reader) = Reader::open(message)?;
        let mut reply = Self {
            code: ResponseCode(header.flags & Header::RESPONSE_CODE),
            truncated: header.has(Header::TRUNCATED),
            damaged: false,
            negative_ttl: 0,
            question,
            answers: reader,
            count: 0,
            has_aliases: false,
        };
        if !header.has(Header::RESPONSE) {
            return Err(Malformed);
        }
        let gives_records = header.answers > 0 && !header.has(Header::TRUNCATED | Header::RESPONSE_CODE);
        if !gives_records && message.len() == super::HEADER_LEN {
            return Ok(reply);
        }
        let mut is_ours = header.questions == 0 && !gives_records;
        for _ in 0..header.questions {
            is_ours |= reader.question_is_about(&question.name)?;
        }
        if !is_ours {
            return Err(Malformed);
        }
        reply.answers = reader;
        reply.damaged = reply.survey_answers(&mut reader, header.answers).is_err();
        if !reply.damaged {
            let authorities = (0..header.authorities).map_while(|_| reader.record().ok());
            let zones =
                authorities.filter(|record| record.kind == Type::SOA && record.class == question.class);
            reply.negative_ttl = zones.last().and_then(|zone| zone.negative_ttl().ok()).unwrap_or(0);
        }
        Ok(reply)
    }

    fn survey_answers(&mut self, reader: &mut Reader, count: u16) -> Result<(), Malformed> {
        while self.count < count {
            self.has_aliases |= reader.record()?.kind == Type::CNAME;
            self.count += 1;
        }
        Ok(())
    }

    /// Gathers the records of the type asked for, whatever name the server gave them, as glibc does.
    /// Of PTR records it takes the first that is fit to print.
    pub fn answer(&self) -> Result<Option<Answer>, NoMemory> {
        let kind = self.question.kind;
        let mut answer = Answer { data: Vec::new(), ttl: u32::MAX, canonical: Vec::new() };
        if let Some((target, ttl)) = &self.follow_aliases() {
            answer.ttl = *ttl;
            append_text(&mut answer.canonical, target)?;
        }
        for record in self.records(kind) {
            let before = answer.data.len();
            match (kind.address_len(), before) {
                // libevent's server packs several addresses into one record.
                (Some(len), _) if record.data.len().is_multiple_of(len) => {
                    answer.data.extend_from_slice(record.data)?
                }
                (None, 0) => {
                    record.target().map_or(Ok(()), |target| append_text(&mut answer.data, &target))?
                }
                _ => {}
            }
            if answer.data.len() > before {
                answer.ttl = answer.ttl.min(record.ttl);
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

/// Leaves out a name with a control character, which could forge a line of a log or a header.
fn append_text(text: &mut Vec<u8>, name: &Name) -> Result<(), NoMemory> {
    let name = name.to_text().ok().filter(|name| !name.iter().any(u8::is_ascii_control));
    name.map_or(Ok(()), |name| text.extend_from_slice(&name))
}
