//! A file's `.eh_frame`: for each instruction, how to get back the registers of the caller.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, NativeEndian, Register, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value,
};
use object::{Object, ObjectSection};

use super::x86_64::{PC, Registers, SP};

type Slice<'a> = EndianSlice<'a, NativeEndian>;

#[derive(Default)]
pub struct FrameTable {
    frames: Vec<u8>,
    index: Vec<u8>,
    bases: BaseAddresses,
    rules: RefCell<HashMap<u64, Option<Rc<Rule>>>>,
}

pub struct Rule {
    pub function_start: u64,
    /// The caller was interrupted by a signal, and made no call.
    pub is_signal_frame: bool,
    frame_address: CfaRule<usize>,
    registers: Vec<(Register, RegisterRule<usize>)>,
    encoding: Encoding,
}

pub enum Step {
    Caller(Box<Registers>),
    Outermost,
    /// A register or some memory that the rule needs is not known.
    Unknown,
}

impl FrameTable {
    pub fn read(object: &object::File<'_>) -> Self {
        let section = |name| {
            let found = object.section_by_name(name);
            found.and_then(|found| Some((found.address(), found.data().ok()?.to_vec()))).unwrap_or_default()
        };
        let ((frames_at, frames), (index_at, index)) = (section(".eh_frame"), section(".eh_frame_hdr"));
        let bases = BaseAddresses::default().set_eh_frame(frames_at).set_eh_frame_hdr(index_at);
        Self { frames, index, bases, rules: RefCell::default() }
    }

    fn section(&self) -> EhFrame<Slice<'_>> {
        EhFrame::new(&self.frames, NativeEndian)
    }

    /// A static program has no index.
    fn entry(&self, offset: u64) -> Option<FrameDescriptionEntry<Slice<'_>>> {
        let index =
            EhFrameHdr::new(&self.index, NativeEndian).parse(&self.bases, size_of::<usize>() as u8).ok();
        match index.as_ref().and_then(|index| index.table()) {
            Some(table) => {
                table.fde_for_address(&self.section(), &self.bases, offset, EhFrame::cie_from_offset)
            }
            None => self.section().fde_for_address(&self.bases, offset, EhFrame::cie_from_offset),
        }
        .ok()
    }

    pub fn function_start(&self, offset: u64) -> Option<u64> {
        Some(self.rule(offset)?.function_start)
    }

    pub fn rule(&self, offset: u64) -> Option<Rc<Rule>> {
        let find = || {
            let (entry, mut context) = (self.entry(offset)?, UnwindContext::new());
            let row =
                entry.unwind_info_for_address(&self.section(), &self.bases, &mut context, offset).ok()?;
            Some(Rc::new(Rule {
                function_start: entry.initial_address(),
                is_signal_frame: entry.is_signal_trampoline(),
                frame_address: row.cfa().clone(),
                registers: row.registers().cloned().collect(),
                encoding: entry.cie().encoding(),
            }))
        };
        self.rules.borrow_mut().entry(offset).or_insert_with(find).clone()
    }

    /// `read` gives the word at an address.
    pub fn step(&self, rule: &Rule, registers: &Registers, read: &dyn Fn(u64) -> Option<u64>) -> Step {
        if !rule.registers.iter().any(|(register, how)| *register == PC && *how != RegisterRule::Undefined) {
            return Step::Outermost;
        }
        let evaluate = |expression: &UnwindExpression<usize>, first: Option<u64>| {
            let mut machine = expression.get(&self.section()).ok()?.evaluation(rule.encoding);
            machine.set_max_iterations(100);
            first.inspect(|first| machine.set_initial_value(*first));
            let mut state = machine.evaluate().ok()?;
            loop {
                state = match state {
                    EvaluationResult::Complete => return machine.value_result()?.to_u64(!0).ok(),
                    EvaluationResult::RequiresMemory { address, .. } => {
                        machine.resume_with_memory(Value::Generic(read(address)?))
                    }
                    EvaluationResult::RequiresRegister { register, .. } => {
                        machine.resume_with_register(Value::Generic(registers.get(register)?))
                    }
                    _ => return None,
                }
                .ok()?;
            }
        };
        let frame = match &rule.frame_address {
            CfaRule::RegisterAndOffset { register, offset } => {
                registers.get(*register).map(|base| base.wrapping_add_signed(*offset))
            }
            CfaRule::Expression(expression) => evaluate(expression, None),
        };
        let Some(frame) = frame else { return Step::Unknown };
        let mut caller = registers.clone();
        caller.set(SP, Some(frame));
        for (register, how) in &rule.registers {
            let value = match how {
                RegisterRule::SameValue => registers.get(*register),
                // In an epilogue it has been popped already, and lies below the stack pointer.
                RegisterRule::Offset(offset)
                    if Some(frame.wrapping_add_signed(*offset)) < registers.get(SP) =>
                {
                    registers.get(*register).filter(|_| *register != PC)
                }
                RegisterRule::Offset(offset) => read(frame.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => registers.get(*other),
                RegisterRule::Expression(expression) => evaluate(expression, Some(frame)).and_then(read),
                RegisterRule::ValExpression(expression) => evaluate(expression, Some(frame)),
                _ => None,
            };
            caller.set(*register, value);
        }
        match caller.get(PC) {
            Some(0) => Step::Outermost,
            Some(_) => Step::Caller(caller.into()),
            None => Step::Unknown,
        }
    }
}
