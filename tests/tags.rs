//! Tagged fields: whatever is written is read back, and no part of it is read as a whole.

use eventide::buffer::Buffer;
use eventide::rpc::tag::{self, Header};
use eventide::rpc::wire::{Coded, Reader};
use fastrand::Rng;

#[test]
fn integers_survive_and_no_prefix_of_one_decodes() {
    let mut random = Rng::with_seed(1);
    for number in (0..20_000).map(|_| random.u64(..) >> random.u32(..64)).chain([0, u64::MAX]) {
        let coded = Coded::integer(number);
        assert_eq!(coded.len(), format!("{number:x}").len() / 2 + 1);
        assert_eq!(Reader::new(&coded).u64(), Some(number));
        assert_eq!(Reader::new(&coded).u32(), number.try_into().ok());
        assert!((0..coded.len()).all(|cut| Reader::new(&coded[..cut]).u64().is_none()));
    }
}

#[test]
fn a_stream_of_fields_reads_the_same_however_it_is_split() {
    let mut random = Rng::with_seed(2);
    for _ in 0..100 {
        let fields: Vec<_> =
            (0..10).map(|id| (random.u32(..) >> random.u32(..32), vec![id; random.usize(..300)])).collect();
        let (wire, input, payload) = (Buffer::new(), Buffer::new(), Buffer::new());
        fields.iter().for_each(|(tag, bytes)| tag::write(&wire, *tag, bytes).unwrap());

        let mut read = Vec::new();
        while !wire.is_empty() {
            wire.move_to(&input, 1 + random.usize(..40)).unwrap();
            while Header::peek(&input).is_some_and(|header| header.field_len() <= input.len()) {
                let header = tag::read_into(&input, &payload).unwrap();
                let mut bytes = vec![0; payload.len()];
                payload.remove(&mut bytes).unwrap();
                read.push((header.tag, bytes));
            }
        }
        assert_eq!(read, fields);
    }
}
