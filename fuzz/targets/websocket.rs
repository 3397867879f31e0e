//! A client's frames read the same however they are split, and only sound messages come out.
#![no_main]

use eventide::http::wire::websocket::{CloseCode, Decoder, Opcode, Received};

const LIMIT: usize = 300;

fn read(pieces: std::slice::Chunks<'_, u8>, found: &mut Vec<String>) -> Result<(), CloseCode> {
    let mut decoder = Decoder::new(LIMIT);
    for mut piece in pieces {
        while !piece.is_empty() {
            let used = decoder.feed(piece)?;
            assert_ne!(used, 0);
            piece = &piece[used..];
            decoder.finish_frame(|received| {
                assert!(match received {
                    Received::Message(Opcode::Text, text) =>
                        text.len() <= LIMIT && str::from_utf8(text).is_ok(),
                    Received::Message(kind, bytes) => bytes.len() <= LIMIT && kind == Opcode::Binary,
                    Received::Ping(payload) => payload.len() <= 125,
                    Received::Close(code) => code == CloseCode::NONE || code.may_be_sent(),
                });
                found.push(format!("{received:?}"));
            })?;
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let in_pieces_of = |size| {
        let mut found = Vec::new();
        (read(bytes.chunks(size), &mut found), found)
    };
    let whole = in_pieces_of(usize::MAX);
    for size in [1, 2, 3, 7, 15] {
        assert_eq!(in_pieces_of(size), whole);
    }
});
