//! Chunks against byte vectors, and rings against queues of them.

use core::ffi::c_void;
use std::collections::VecDeque;
use std::vec::Vec;

use fastrand::Rng;

use super::*;
use crate::mem::testing::{for_each_seed, refusing};

fn random_bytes(rng: &mut Rng, most: usize) -> Vec<u8> {
    (0..rng.usize(1..=most)).map(|_| rng.u8(..)).collect()
}

fn chunk_of(bytes: &[u8]) -> Chunk {
    let mut chunk = Chunk::exactly(bytes.len() + 8).unwrap();
    chunk.edit().append(bytes);
    chunk
}

/// Changes the chunk and its model alike.
fn edit_at_random(rng: &mut Rng, mut chunk: ChunkMut, model: &mut Vec<u8>) {
    let (bytes, room, headroom) = (random_bytes(rng, 30), chunk.view().room(), chunk.view().headroom());
    let fitting = &bytes[..bytes.len().min(room)];
    match rng.u8(..7) {
        0 => {
            assert_eq!(chunk.append(&bytes), &bytes[fitting.len()..]);
            model.extend(fitting);
        }
        1 => {
            let (rest, front) = bytes.split_at(bytes.len().saturating_sub(headroom));
            assert_eq!(chunk.prepend(&bytes), rest);
            *model = [front, model].concat();
        }
        2 if chunk.insert_in_front(&bytes) => *model = [&bytes[..], model].concat(),
        3 => {
            let filled = chunk.fill(|room| {
                room.iter_mut().zip(fitting).for_each(|(slot, &byte)| *slot = MaybeUninit::new(byte));
                // SAFETY: that many bytes were just written.
                Ok::<_, ()>(unsafe { slice::from_raw_parts(room.as_ptr().cast(), fitting.len()) })
            });
            assert_eq!(filled, Ok(fitting.len()));
            model.extend(fitting);
        }
        4 => assert!(!chunk.commit(&bytes), "these bytes do not lie in the room"),
        5 if rng.u8(..8) == 0 => chunk.make_headroom(),
        _ => {
            let count = rng.usize(..12);
            chunk.consume(count);
            model.drain(..count.min(model.len()));
        }
    }
}

#[test]
fn a_chunk_acts_as_a_vector_within_its_capacity() {
    for_each_seed(|rng| {
        let capacity = rng.usize(..600);
        let (mut chunk, mut model) = (Chunk::exactly(capacity).unwrap(), Vec::new());
        for _ in 0..200 {
            edit_at_random(rng, chunk.edit(), &mut model);
            assert_eq!((chunk.view().bytes(), chunk.view().capacity()), (&model[..], capacity));
        }
    });
}

#[test]
fn a_view_keeps_its_bytes_whatever_happens_to_the_others() {
    for_each_seed(|rng| {
        let mut chunks = std::vec![(Chunk::exactly(500).unwrap(), Vec::new())];
        for _ in 0..400 {
            let index = rng.usize(..chunks.len());
            match rng.u8(..12) {
                0 => {
                    let is_refusing = rng.u8(..4) == 0;
                    let view = refusing(is_refusing, || chunks[index].0.view().share());
                    assert_eq!(view.is_err(), is_refusing);
                    let model = chunks[index].1.clone();
                    chunks.extend(view.map(|view| (view, model)));
                }
                1 if chunks.len() > 1 => drop(chunks.swap_remove(index)),
                2 if chunks.len() < 4 => chunks.push((Chunk::exactly(500).unwrap(), Vec::new())),
                _ => {
                    let (chunk, model) = &mut chunks[index];
                    edit_at_random(rng, chunk.edit(), model);
                }
            }
            chunks.iter().for_each(|(chunk, model)| assert_eq!(chunk.view().bytes(), model));
        }
    });
}

#[test]
fn the_programs_memory_is_never_written_and_is_cleaned_up_after_its_last_view() {
    unsafe extern "C" fn count(_: *const c_void, _: usize, cleanups: *mut c_void) {
        // SAFETY: the test passes its counter.
        unsafe { *cleanups.cast::<u32>() += 1 }
    }
    for_each_seed(|rng| {
        let (memory, cleanups) = (random_bytes(rng, 100), Cell::new(0_u32));
        let original = memory.clone();
        // SAFETY: `memory` and `cleanups` outlive every chunk.
        let reference = || unsafe {
            Reference::new(memory.as_ptr().cast(), memory.len(), Some(count), cleanups.as_ptr().cast())
        };
        assert!(refusing(true, || Chunk::referring(reference)).is_err());
        let mut chunks = std::vec![(Chunk::referring(reference).unwrap(), memory.clone())];
        for _ in 0..rng.usize(..30) {
            let index = rng.usize(..chunks.len());
            let (chunk, model) = &mut chunks[index];
            edit_at_random(rng, chunk.edit(), model);
            let view = (chunk.view().share().unwrap(), model.clone());
            chunks.push(view);
        }
        rng.shuffle(&mut chunks);
        while let Some((chunk, model)) = chunks.pop() {
            assert_eq!((chunk.view().bytes(), cleanups.get()), (&model[..], 0));
        }
        assert_eq!((cleanups.get(), &memory), (1, &original));
    });
}

#[test]
fn a_block_is_a_power_of_two_and_a_size_that_overflows_is_refused() {
    for_each_seed(|rng| {
        let wanted = rng.usize(..70_000) >> rng.u32(..12);
        let room = Chunk::at_least(wanted).unwrap().view().room();
        assert_eq!(room + HEADER, (wanted + HEADER).next_power_of_two().max(SMALLEST_BLOCK));
        let huge = usize::MAX - rng.usize(..2 * HEADER);
        assert!(Chunk::at_least(huge).is_err() && Chunk::exactly(huge).is_err());
    });
}

type Model = VecDeque<Vec<u8>>;

/// Only the first chunk has hints, and each names a chunk of the ring with its true distance.
fn check_invariants(ring: &Ring, model: &Model) {
    assert!(ring.iter().map(ChunkRef::bytes).eq(model));
    assert_eq!(ring.back().map(ChunkRef::bytes), model.back().map(Vec::as_slice));
    let Some(first) = ring.front() else { return };
    let hints = first.header().hints.take();
    let (mut unmet, mut gap) = (hints.as_ref().map_or(&[][..], |hints| &hints[..]), 0);
    for chunk in ring.iter().skip(1) {
        assert!(chunk.header().hints.take().is_none());
        unmet = unmet.strip_prefix(&[(chunk.0, gap)]).unwrap_or(unmet);
        gap += chunk.len();
    }
    assert_eq!(unmet, []);
    first.header().hints.set(hints);
}

fn check_seek(ring: &Ring, model: &Model, position: usize) {
    let (mut passed, mut offset) = (0, position);
    while let Some(bytes) = model.get(passed).filter(|bytes| offset >= bytes.len()) {
        (passed, offset) = (passed + 1, offset - bytes.len());
    }
    let (chunks, found) = ring.seek(position);
    assert_eq!((chunks.count(), found), (model.len() - passed, offset));
}

#[test]
fn a_ring_acts_as_a_queue_and_seeks_with_or_without_memory() {
    for_each_seed(|rng| {
        let mut rings: [(Ring, Model); 2] = Default::default();
        for _ in 0..400 {
            rng.shuffle(&mut rings);
            let [(ring, model), (other, other_model)] = &mut rings;
            let bytes = random_bytes(rng, 9);
            match rng.u8(..24) {
                0 => {
                    ring.append(core::mem::take(other));
                    model.append(other_model);
                }
                1 => {
                    ring.prepend(core::mem::take(other));
                    other_model.drain(..).rev().for_each(|bytes| model.push_front(bytes));
                }
                2..=4 => {
                    assert_eq!(
                        ring.pop_front().map(|chunk| chunk.view().bytes().to_vec()),
                        model.pop_front()
                    );
                }
                5 | 6 => {
                    ring.push_front(chunk_of(&bytes));
                    model.push_front(bytes);
                }
                7..=9 if !model.is_empty() => {
                    edit_at_random(rng, ring.front_mut().unwrap(), model.front_mut().unwrap());
                }
                10..=12 if !model.is_empty() => {
                    edit_at_random(rng, ring.back_mut().unwrap(), model.back_mut().unwrap());
                }
                _ => {
                    ring.push_back(chunk_of(&bytes));
                    model.push_back(bytes);
                }
            }
            let position = rng.usize(..model.iter().map(Vec::len).sum::<usize>() + 3);
            refusing(rng.u8(..4) == 0, || check_seek(ring, model, position));
            check_invariants(ring, model);
            check_invariants(other, other_model);
        }
    });
}
