//! Why a call to the controller failed.

use super::Refusal;

/// Each prints as a sentence, and none holds the token.
#[derive(Debug, thiserror::Error)]
pub enum ControllerError {
    /// A bad address, token file or CA file.
    #[error("{0}")]
    Setup(String),
    #[error("cannot reach the controller at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("the server at {url} gave no answer that a controller would: {cause}")]
    BadAnswer { url: String, cause: String },
    #[error("the controller refused: {refusal}")]
    Refused { status: u16, refusal: Refusal },
}

impl ControllerError {
    /// The HTTP status of a refusal.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether the fault lies in the caller's arguments or files.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Setup(_)) || matches!(self.status(), Some(400 | 409 | 413 | 422))
    }
}
