//! One error type, sorted by what the reader can do about it.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// The result of anything that reads users' input or writes files.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job cannot go on. A panic, in contrast, means a bug in seldgen.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system could not read or write a file.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
    /// A file or folder does not hold what it should.
    #[error("{}{}: {cause}", path.display(), line.map_or(String::new(), |line| format!(":{line}")))]
    Input {
        /// The file or folder.
        path: PathBuf,
        /// The line, counted from 1, in a text file.
        line: Option<u64>,
        /// What is wrong.
        cause: String,
    },
    /// The inputs are readable, but do not fit each other or the request.
    #[error("{0}")]
    Mismatch(String),
    /// A setting is unknown or out of range.
    #[error("{0}")]
    Setting(String),
    /// A signal asked the job to stop, and it has.
    #[error("{state}")]
    Interrupted {
        /// The signal's number.
        signal: u8,
        /// What was kept.
        state: String,
    },
}

impl Error {
    /// A fault in a file as a whole.
    pub fn input(path: &Path, cause: impl Display) -> Self {
        Self::Input { path: path.to_owned(), line: None, cause: cause.to_string() }
    }

    /// A fault on one line of a text file.
    pub fn at_line(path: &Path, line: u64, cause: impl Display) -> Self {
        Self::Input { path: path.to_owned(), line: Some(line), cause: cause.to_string() }
    }
}

/// Names the file that an I/O result is about.
pub trait AtPath<T> {
    /// Turns the error, if any, into [`Error::Io`].
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}
