//! Walks a copied stack from its innermost frame outwards.

use super::frame_table::Step;
use super::x86_64::{self, FRAME_POINTER, PC, Registers, SP};
use super::{Capture, Frame, Stack};
use crate::process::{Memory, Process};
use crate::symbols::Symbols;

const DEEPEST: usize = 512;
/// How many words are searched for a lost return address, and how many of them are followed.
const SEARCHED: u64 = 2048;
const FOLLOWED: usize = 16;

struct Walker<'a> {
    capture: &'a Capture,
    memory: &'a Memory,
    symbols: &'a mut Symbols,
}

pub fn unwind(capture: &Capture, process: &Process, symbols: &mut Symbols) -> Stack {
    let Ok(memory) = process.memory() else { return Stack { frames: Vec::new(), is_whole: false } };
    Walker { capture, memory, symbols }.walk(capture.registers.clone(), true)
}

fn word(capture: &Capture, memory: &Memory, address: u64) -> Option<u64> {
    let place = usize::try_from(address.wrapping_sub(capture.registers.get(SP)?)).ok();
    let copied = place.and_then(|place| capture.stack.get(place..)?.first_chunk().copied());
    copied.or_else(|| memory.bytes(address, 8).try_into().ok()).map(u64::from_ne_bytes)
}

impl Walker<'_> {
    fn walk(&mut self, mut registers: Registers, is_from_top: bool) -> Stack {
        let (capture, memory) = (self.capture, self.memory);
        let read = |address| word(capture, memory, address);
        let (mut frames, mut is_return_address) = (Vec::new(), !is_from_top);
        while let Some(pc) = registers.get(PC).filter(|_| frames.len() < DEEPEST) {
            // A call may be the last instruction of its function.
            let address = pc.wrapping_sub(is_return_address.into());
            let spot = self.symbols.spot(address);
            let rule = spot
                .binary
                .as_ref()
                .and_then(|binary| Some((binary.clone(), binary.frames.rule(spot.offset)?)));
            let bias = address.wrapping_sub(spot.offset);
            let is_signal = rule.as_ref().is_some_and(|(_, rule)| rule.is_signal_frame);
            frames.push(Frame { address, spot, is_signal });
            let Some((binary, rule)) = rule else {
                // Code with no table, such as a compiler makes at run time, may still have a frame pointer.
                let Some(caller) = by_frame_pointer(&registers, &read) else { break };
                (registers, is_return_address) = (caller, true);
                continue;
            };
            match binary.frames.step(&rule, &registers, &read) {
                Step::Caller(caller) => (registers, is_return_address) = (*caller, !rule.is_signal_frame),
                Step::Outermost => return Stack { frames, is_whole: true },
                Step::Unknown => {
                    let function = rule.function_start.wrapping_add(bias);
                    let rest = is_from_top.then(|| self.search(&registers, function)).flatten();
                    let is_whole = rest.is_some();
                    frames.extend(rest.into_iter().flat_map(|rest| rest.frames));
                    return Stack { frames, is_whole };
                }
            }
        }
        Stack { frames, is_whole: false }
    }

    /// A function that has a frame pointer finds its frame by that alone, and the kernel does not tell it for
    /// a sleeping thread. So this looks above the function's variables for the address after a call to it, from
    /// which the rest of the stack unwinds.
    fn search(&mut self, registers: &Registers, function: u64) -> Option<Stack> {
        let (capture, memory) = (self.capture, self.memory);
        let code = |address, length| memory.bytes(address, length);
        let first = registers.get(SP)?.wrapping_add(x86_64::room_for_locals(&code(function, 32)));
        let mut followed = 0;
        for place in (0..SEARCHED).map(|index| first.wrapping_add(8 * index)) {
            let candidate = word(capture, memory, place)?;
            if !self.symbols.is_in_module(candidate) || !x86_64::calls(candidate, function, &code) {
                continue;
            }
            let mut caller = Registers::at(place.wrapping_add(8), candidate);
            caller.set(FRAME_POINTER, word(capture, memory, place.wrapping_sub(8)));
            let rest = self.walk(caller, false);
            followed += 1;
            if rest.is_whole || rest.frames.len() == DEEPEST || followed == FOLLOWED {
                return Some(rest).filter(|rest| rest.is_whole);
            }
        }
        None
    }
}

fn by_frame_pointer(registers: &Registers, read: &dyn Fn(u64) -> Option<u64>) -> Option<Registers> {
    let frame = registers.get(FRAME_POINTER).filter(|&frame| Some(frame) >= registers.get(SP))?;
    let mut caller = Registers::at(frame.checked_add(16)?, read(frame + 8)?);
    caller.set(FRAME_POINTER, read(frame));
    Some(caller)
}
