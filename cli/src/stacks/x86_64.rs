//! What unwinding needs to know of x86-64: its registers, and the instructions around a call.

use gimli::{Register, X86_64};

pub const SP: Register = X86_64::RSP;
pub const FRAME_POINTER: Register = X86_64::RBP;
pub const PC: Register = X86_64::RA;

/// The registers to ask `perf_event_open` for, and DWARF's number for each, in the order that it gives them.
pub const SAMPLED_MASK: u64 = 0xff_01ff;
pub const SAMPLED: [u16; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15];

/// By DWARF's numbers. Of a sleeping thread the kernel tells only two.
#[derive(Clone, Default)]
pub struct Registers([Option<u64>; SAMPLED.len()]);

impl Registers {
    pub fn at(sp: u64, pc: u64) -> Self {
        let mut registers = Self::default();
        registers.set(SP, Some(sp));
        registers.set(PC, Some(pc));
        registers
    }

    pub fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    pub fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(place) = self.0.get_mut(usize::from(register.0)) {
            *place = value;
        }
    }
}

/// How much a function with this start takes from the stack for its variables, at least.
pub fn room_for_locals(prologue: &[u8]) -> u64 {
    let subtraction = (0..prologue.len()).find_map(|start| match prologue[start..] {
        [0x48, 0x83, 0xec, size, ..] => Some(i32::from(size as i8)),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => Some(i32::from_le_bytes([a, b, c, d])),
        // A call ends the prologue.
        [0xe8, ..] => Some(0),
        _ => None,
    });
    subtraction.unwrap_or(0).max(0) as u64
}

/// Whether the instruction before `return_address` is a call that can have led to `function`.
pub fn calls(return_address: u64, function: u64, code: &dyn Fn(u64, usize) -> Vec<u8>) -> bool {
    let relative = |end: u64, distance: [u8; 4]| end.wrapping_add_signed(i32::from_le_bytes(distance).into());
    let Ok(before) = <[u8; 7]>::try_from(code(return_address.wrapping_sub(7), 7)) else { return false };
    // Through a register or memory, in any of the lengths that such a call has.
    if [0, 1, 3, 4, 5].iter().any(|&start| before[start] == 0xff && before[start + 1] & 0x38 == 0x10) {
        return true;
    }
    let [_, _, 0xe8, distance @ ..] = before else { return false };
    let target = relative(return_address, distance);
    // An entry of the procedure linkage table jumps through a pointer.
    let stub = code(target, 11);
    let through_stub = (0..stub.len()).any(|start| match stub[start..] {
        [0xff, 0x25, a, b, c, d, ..] => {
            code(relative(target.wrapping_add(start as u64 + 6), [a, b, c, d]), 8) == function.to_le_bytes()
        }
        _ => false,
    });
    target == function || through_stub
}
