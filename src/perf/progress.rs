//! What a run says on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

pub struct Progress {
    steps: usize,
    begun: usize,
    is_shown: bool,
}

impl Progress {
    /// A long run shows its steps even in a log.
    pub fn new(steps: usize, is_long: bool) -> Self {
        Self { steps, begun: 0, is_shown: is_long || io::stderr().is_terminal() }
    }

    pub fn begin(&mut self, step: impl Display) {
        self.begun += 1;
        if self.is_shown {
            note(format_args!("[{}/{}] {step}", self.begun, self.steps));
        }
    }
}

pub fn note(text: impl Display) {
    // No one reading it is no reason to lose the results.
    let _ = writeln!(io::stderr(), "{text}");
}
