//! Disassembly, for people who inspect generated code.

use iced_x86::{Code as Encoding, Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter};

use crate::Code;

impl Code {
    /// The instructions of x86-64 code, without the constants that follow them.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        let decoder = Decoder::new(64, &self.bytes, DecoderOptions::NONE);
        decoder.into_iter().take_while(|instruction| instruction.code() != Encoding::Int3)
    }

    /// One line for each instruction of x86-64 code, with its offset.
    pub fn listing(&self) -> String {
        let mut formatter = IntelFormatter::new();
        formatter.options_mut().set_space_after_operand_separator(true);
        formatter.options_mut().set_branch_leading_zeros(false);
        formatter.options_mut().set_uppercase_hex(false);
        let mut text = String::new();
        for instruction in self.instructions() {
            text += &format!("{:5x}  ", instruction.ip());
            formatter.format(&instruction, &mut text);
            text.push('\n');
        }
        text
    }
}
