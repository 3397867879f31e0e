//! A DNS message is read as a reply and as a query, and what was read survives being written again.
#![no_main]

use eventide::dns::wire::{
    DATAGRAM_LIMIT, Data, Header, Malformed, Name, Question, Reader, Reply, Section, Writer,
};

fn check_name(name: &Name) {
    if let Ok(text) = name.to_text() {
        assert!(!text.contains(&0));
        // A label may hold dots, which the text cannot tell from the others.
        if let Ok(again) = Name::from_text(&text) {
            assert_eq!(*again.to_text().unwrap(), *text.strip_suffix(b".").unwrap_or(&text));
        }
    }
}

fn check_reply(message: &[u8], question: &Question) {
    let Some(answer) = Reply::check(message, question).ok().and_then(|reply| reply.answer().unwrap()) else {
        return;
    };
    assert!(!answer.data.is_empty());
    assert_eq!(answer.data.len() % question.kind.address_len().unwrap_or(1), 0);
}

/// The keys of the questions, and of the answers with the name that each holds, if it holds one.
type Entries = (Vec<Question>, Vec<(Question, Option<Name>)>);

fn read(message: &[u8]) -> Result<(Header, Entries), Malformed> {
    let (header, mut reader) = Reader::open(message)?;
    let questions = (0..header.questions).map(|_| reader.question()).collect::<Result<_, _>>()?;
    assert!(reader.edns(&header).is_none() || header.additionals > 0);
    let mut answers = Vec::new();
    for _ in 0..header.answers {
        let record = reader.record()?;
        answers.push((
            Question {
                name: { record.owner }.name().expect("the record was read"),
                kind: record.kind,
                class: record.class,
            },
            record.target().ok(),
        ));
    }
    Ok((header, (questions, answers)))
}

libfuzzer_sys::fuzz_target!(|message: &[u8]| {
    if let Ok(question) = Reader::open(message).and_then(|(_, mut reader)| reader.question()) {
        check_name(&question.name);
        check_reply(message, &question);
    }
    let Ok((header, (questions, answers))) = read(message) else { return };
    let mut writer = Writer::new(header.id, 0);
    questions.iter().for_each(|question| writer.question(question));
    for (key, target) in &answers {
        check_name(&key.name);
        writer.record(Section::Answer, key, 1, target.as_ref().map_or(Data::Bytes(b""), Data::Name));
    }
    assert!(writer.datagram().len() <= DATAGRAM_LIMIT);

    let (header, written) = read(writer.datagram()).expect("our own message is well formed");
    assert!(questions.starts_with(&written.0) && answers.starts_with(&written.1));
    assert!(header.has(Header::TRUNCATED) || written == (questions, answers));
});
