//! DNS messages against hickory-proto: each reads what the other writes, and damage is never believed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use critical_section as _;
use eventide::dns::wire::{Data, Header, Name, Question, Reader, Reply, Section, Type, Writer};
use fastrand::Rng;
use hickory_proto::op::{Message, OpCode, Query};
use hickory_proto::rr::rdata::{A, AAAA, CNAME, PTR, SOA, TXT};
use hickory_proto::rr::{self, RData, Record, RecordType};

/// Few distinct labels, so that names share endings and get compressed.
fn random_text(random: &mut Rng) -> String {
    let label = |random: &mut Rng| match random.u8(..8) {
        0 => (0..random.usize(1..=60)).map(|_| random.alphanumeric()).collect(),
        choice => ["a", "A", "www", "example", "Example", "x-1", "_sip"][usize::from(choice - 1)].to_owned(),
    };
    (0..random.usize(1..=4)).map(|_| label(random) + ".").collect()
}

fn theirs(text: &str) -> rr::Name {
    rr::Name::from_ascii(text).unwrap()
}

fn question(text: &str, kind: Type) -> Question {
    Question { name: Name::from_text(text.as_bytes()).unwrap(), kind, class: 1 }
}

fn dotted(text: &[u8]) -> String {
    format!("{}.", str::from_utf8(text).unwrap())
}

struct Sample {
    question: Question,
    message: Vec<u8>,
    data: Vec<u8>,
    ttl: u32,
    canonical: Option<String>,
}

/// A reply by hickory: a chain of aliases, the records at its end, and records of no concern.
fn sample(random: &mut Rng) -> Sample {
    let kind = [Type::A, Type::AAAA, Type::PTR][random.usize(..3)];
    let asked = random_text(random);
    let mut reply = Message::response(random.u16(..), OpCode::Query);
    reply.add_query(Query::query(theirs(&asked), kind.0.into()));
    let (mut data, mut ttl, mut canonical) = (Vec::new(), u32::MAX, None::<String>);
    let mut record = |random: &mut Rng, owner: &str, content| {
        let lifetime = random.u32(..1 << 31);
        ttl = ttl.min(lifetime);
        Record::from_rdata(theirs(owner), lifetime, content)
    };
    for link in 0..random.usize(..4) {
        let target = format!("link{link}.{}", random_text(random));
        let owner = canonical.replace(target.clone()).unwrap_or(asked.clone());
        reply.add_answer(record(random, &owner, RData::CNAME(CNAME(theirs(&target)))));
    }
    random.shuffle(&mut reply.answers);
    let mut position = 0;
    for _ in 0..if kind == Type::PTR { 1 } else { random.usize(1..40) } {
        let (bits, host) = (random.u128(..), random_text(random));
        let (content, bytes) = match kind {
            Type::A => (RData::A(A(Ipv4Addr::from(bits as u32))), (bits as u32).to_be_bytes().to_vec()),
            Type::AAAA => (RData::AAAA(AAAA(Ipv6Addr::from(bits))), bits.to_be_bytes().to_vec()),
            _ => (RData::PTR(PTR(theirs(&host))), host.trim_end_matches('.').into()),
        };
        data.extend(bytes);
        position = random.usize(position..=reply.answers.len()) + 1;
        reply.answers.insert(position - 1, record(random, canonical.as_ref().unwrap_or(&asked), content));
    }
    let stray = |owner, content| Record::from_rdata(theirs(owner), 0, content);
    reply.add_answer(stray(&asked, RData::TXT(TXT::try_new([*b"text"].into_iter()).unwrap())));
    reply.add_authority(stray(".", RData::SOA(SOA::new(theirs(&asked), theirs("x."), 1, 2, 3, 4, 5))));
    reply.add_additional(stray(&asked, RData::A(A(Ipv4Addr::LOCALHOST))));
    Sample { question: question(&asked, kind), message: reply.to_vec().unwrap(), data, ttl, canonical }
}

#[test]
fn hickorys_replies_give_their_answers_and_a_cut_one_gives_only_their_start() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let Sample { question, message, data, ttl, canonical } = sample(&mut random);
        let answer = Reply::check(&message, &question).unwrap().answer().unwrap().unwrap();
        assert_eq!((&answer.data[..], answer.ttl), (&data[..], ttl));
        assert_eq!((!answer.canonical.is_empty()).then(|| dotted(&answer.canonical)), canonical);
        for cut in (0..10).map(|_| random.usize(..message.len())).chain([message.len() - 1]) {
            let reply = Reply::check(&message[..cut], &question).ok();
            assert!(
                reply
                    .and_then(|reply| reply.answer().unwrap())
                    .is_none_or(|part| data.starts_with(&part.data))
            );
        }
    }
}

#[test]
fn a_damaged_reply_yields_only_addresses_that_hickory_finds_too() {
    let (mut random, mut compared) = (Rng::with_seed(2), 0);
    for _ in 0..150 {
        let Sample { question, message, .. } = sample(&mut random);
        for _ in 0..20 {
            let mut message = message.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..message.len());
                message[at] = [0, 0xc0, 12, random.u8(..)][random.usize(..4)];
            }
            let answer = Reply::check(&message, &question).ok().and_then(|reply| reply.answer().unwrap());
            let (Some(answer), Some(len), Ok(oracle)) =
                (answer, question.kind.address_len(), Message::from_vec(&message))
            else {
                continue;
            };
            let known: Vec<_> = oracle.answers.iter().filter_map(|record| record.data.ip_addr()).collect();
            for octets in answer.data.chunks(len) {
                let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
                assert!(
                    known.contains(&v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).unwrap())
                );
            }
            compared += 1;
        }
    }
    assert!(compared > 300);
}

#[test]
fn hickory_reads_what_we_write_up_to_the_size_of_a_datagram() {
    let (mut random, mut truncated) = (Rng::with_seed(3), 0);
    for _ in 0..500 {
        let (id, asked) = (random.u16(..), random_text(&mut random));
        let mut writer = Writer::new(id, Header::RESPONSE);
        writer.question(&question(&asked, Type::A));
        let mut written = Vec::new();
        for section in Section::ALL {
            for _ in 0..random.usize(..8) {
                let (owner, target, ttl) =
                    (random_text(&mut random), random_text(&mut random), random.u32(..1 << 31));
                let name = Name::from_text(target.as_bytes()).unwrap();
                let (kind, data, text) = match random.bool() {
                    true => (Type::CNAME, Data::Name(&name), target),
                    false => (Type::A, Data::Bytes(&[192, 0, 2, 1]), "192.0.2.1".into()),
                };
                writer.record(section, &question(&owner, kind), ttl, data);
                written.push((section, owner, ttl, text));
            }
        }
        let oracle = Message::from_vec(writer.datagram()).unwrap();
        assert_eq!((oracle.metadata.id, oracle.queries[0].name.to_ascii()), (id, asked));
        assert_eq!(oracle.queries[0].query_type, RecordType::A);
        let sections =
            Section::ALL.into_iter().zip([&oracle.answers, &oracle.authorities, &oracle.additionals]);
        let read: Vec<_> = sections
            .flat_map(|(section, records)| {
                records
                    .iter()
                    .map(move |record| (section, record.name.to_ascii(), record.ttl, record.data.to_string()))
            })
            .collect();
        assert_eq!(read, written[..read.len()]);
        let lost_required = written.get(read.len()).is_some_and(|record| record.0 != Section::Additional);
        assert_eq!(oracle.metadata.truncation, lost_required);
        truncated += usize::from(lost_required);
    }
    assert!((20..480).contains(&truncated));
}

#[test]
fn reverse_names_are_hickorys() {
    let mut random = Rng::with_seed(4);
    for _ in 0..500 {
        for address in [Ipv4Addr::from(random.u32(..)).into(), IpAddr::from(Ipv6Addr::from(random.u128(..)))]
        {
            let name = Name::reverse(address).unwrap();
            assert_eq!(dotted(&name.to_text().unwrap()), rr::Name::from(address).to_ascii());
        }
    }
}

#[test]
fn a_name_may_have_255_characters_and_follow_128_pointers() {
    let longest = "x.".repeat(127);
    let query = Writer::query(0, &question(&longest, Type::A));
    assert_eq!(Message::from_vec(query.datagram()).unwrap().queries[0].name.to_ascii(), longest);
    assert_eq!(Name::from_text(format!("{longest}x").as_bytes()).unwrap().to_text().unwrap().len(), 255);
    assert!(Name::from_text(format!("{longest}xx").as_bytes()).is_err());

    // Each question's name is a pointer to the one before.
    let mut message = Writer::query(0, &question("x", Type::A)).datagram().to_vec();
    let mut previous = 12;
    for _ in 0..200 {
        let pointer = 0xc000 | std::mem::replace(&mut previous, message.len() as u16);
        message.extend(pointer.to_be_bytes().into_iter().chain([0, 1, 0, 1]));
    }
    let (_, mut reader) = Reader::open(&message).unwrap();
    assert_eq!(std::iter::from_fn(|| reader.question().ok()).count(), 1 + 128);
}
