//! Keeping a folder to one writer.

use anyhow::{Result, bail};
use fs_err::File;
use std::{fs::TryLockError, io::ErrorKind, path::Path};
use tempfile::NamedTempFile;

/// The file that stands for the lock, on a file system that has none.
const MARKER: &str = "in-use";

/// A file that no other process has locked, and so the sole right to write its folder.
pub struct Locked {
    pub file: File,
    _marker: Option<NamedTempFile>,
}

impl Locked {
    /// The system's lock ends with the process, however that ends. A marker outlives one that is killed.
    pub fn new(file: File) -> Result<Locked> {
        let answer = file.file().try_lock();
        Locked::after(file, answer)
    }

    fn after(file: File, answer: Result<(), TryLockError>) -> Result<Locked> {
        let dir = file.path().parent().unwrap_or(Path::new("."));
        let busy = format!("another process is writing in {}", dir.display());
        let marker = match answer {
            Ok(()) => None,
            Err(TryLockError::WouldBlock) => bail!(busy),
            Err(TryLockError::Error(_)) => {
                match tempfile::Builder::new().prefix(MARKER).rand_bytes(0).tempfile_in(dir) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(
                        "{busy}, or was killed there. This file system has no locks to tell which: \
                         if none is running, remove {}",
                        dir.join(MARKER).display()
                    ),
                    created => Some(created?),
                }
            }
        };
        Ok(Locked { file, _marker: marker })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_system_without_locks_has_one_writer_too() {
        let dir = tempfile::tempdir().unwrap();
        let lock = || {
            let refusal = TryLockError::Error(ErrorKind::Unsupported.into());
            Locked::after(File::create(dir.path().join("samples")).unwrap(), Err(refusal))
        };
        let first = lock().unwrap();
        // A writer that is refused leaves the marker alone.
        for _ in 0..2 {
            let message = lock().err().unwrap().to_string();
            assert!(message.contains("another process") && message.ends_with(MARKER), "{message}");
        }
        drop(first);
        let killed = lock().unwrap();
        std::mem::forget(killed);
        assert!(lock().is_err());
        std::fs::remove_file(dir.path().join(MARKER)).unwrap();
        assert!(lock().is_ok());
    }
}
