//! Writing files so that they appear whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::{AtPath, Result, files};

/// A hidden folder in which files are written before they are renamed into place.
///
/// It lies apart from the data because the official baselines open every file in a data folder. It is
/// removed when the last process that holds it drops it; one left by a killed process is removed by the next on the
/// same host.
pub struct Staging {
    folder: PathBuf,
    in_use: Option<File>,
}

impl Drop for Staging {
    fn drop(&mut self) {
        drop(self.in_use.take());
        let folder = File::open(&self.folder);
        if !folder.as_ref().is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock))) {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

impl Staging {
    /// Makes a staging folder inside `parent`.
    pub fn new(parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent).at(parent)?;
        let prefix = prefix();
        let _turn = lock_folder(parent);
        for entry in fs::read_dir(parent).at(parent)?.flatten() {
            let path = entry.path();
            let is_ours =
                entry.file_name().to_string_lossy().strip_prefix(&prefix).is_some_and(|id| !id.contains('.'));
            if is_ours && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                // What cannot be removed only takes up space.
                let _ = fs::remove_dir_all(&path);
            }
        }
        let folder = Builder::new().prefix(&prefix).tempdir_in(parent).at(parent)?;
        Ok(Self { in_use: hold(folder.path()), folder: folder.keep() })
    }

    /// Holds the [`Self::folder`] of another process too; `None` if it is gone.
    pub fn join(folder: &Path) -> Option<Self> {
        let in_use =
            hold(folder).filter(|_| folder.exists() && files::name(folder).starts_with(&prefix()))?;
        Some(Self { folder: folder.to_owned(), in_use: Some(in_use) })
    }

    /// The folder. What is put there ends with it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes the file `target`, and its folder, from what `fill` writes.
    pub fn write_with(&self, target: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        self.try_write_with(target, |file| fill(file).at(target))
    }

    /// The same, where `fill` can also fail for reasons of its own.
    pub fn try_write_with(&self, target: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        let parent = target.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(parent).at(parent)?;
        let mut staged = temporary_file(&self.folder).at(target)?;
        fill(staged.as_file_mut())?;
        match staged.persist(target) {
            // The target's folder is a link to another disk.
            Err(failed) if failed.error.kind() == ErrorKind::CrossesDevices => {
                let copy = temporary_file(parent).at(target)?;
                fs::copy(failed.file.path(), copy.path()).at(target)?;
                copy.persist(target)
            }
            outcome => outcome,
        }
        .map(drop)
        .map_err(io::Error::from)
        .at(target)
    }

    /// As [`Self::write_with`] in a folder that exists, but returns `false` rather than replace a file. That holds
    /// between the nodes of a cluster too.
    pub fn write_new(&self, target: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<bool> {
        let mut staged = temporary_file(&self.folder).at(target)?;
        fill(staged.as_file_mut()).at(target)?;
        match staged.persist_noclobber(target) {
            Ok(_) => Ok(true),
            Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists && target.exists() => Ok(false),
            Err(failed) => Err(failed.error).at(target),
        }
    }

    /// Makes the file `target` with this content.
    pub fn write(&self, target: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(target, |file| file.write_all(content.as_ref()))
    }
}

/// Cluster file systems may lock per host only, so another host's folder is never taken for dead.
fn prefix() -> String {
    format!(".partial-{}.", gethostname::gethostname().to_string_lossy())
}

/// Marks a folder as in use, also in forked children, until the result is dropped.
fn hold(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|handle| handle.lock_shared().is_ok())
}

/// Unlike the library's default, the file gets the permissions of any new file, so colleagues can read it.
fn temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    Builder::new().make_in(folder, |path| File::create_new(path))
}

/// Waits until no other process holds the folder, and holds it until the result is dropped. Returns `None`
/// where the system cannot lock folders.
pub fn lock_folder(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|handle| handle.lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file() {
        let root = tempfile::tempdir().unwrap();
        let (staging, target) = (Staging::new(root.path()).unwrap(), root.path().join("a/b.txt"));
        staging.write(&target, "old").unwrap();
        let failed =
            staging.write_with(&target, |file| file.write_all(b"ne").and(Err(ErrorKind::StorageFull.into())));
        assert!(failed.unwrap_err().to_string().contains("b.txt"));
        assert!(!staging.write_new(&target, |file| file.write_all(b"new")).unwrap());
        assert_eq!(fs::read_to_string(&target).unwrap(), "old");
        drop(staging);
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[test]
    #[cfg(unix)]
    fn only_abandoned_folders_are_cleared() {
        let root = tempfile::tempdir().unwrap();
        let live = Staging::new(root.path()).unwrap();
        let abandoned = root.path().join(prefix() + "killed");
        fs::create_dir(&abandoned).unwrap();
        let _next = Staging::new(root.path()).unwrap();
        assert!(live.folder.exists() && !abandoned.exists());
    }

    #[test]
    #[cfg(unix)]
    fn the_last_holder_removes_a_shared_folder() {
        let root = tempfile::tempdir().unwrap();
        let first = Staging::new(root.path()).unwrap();
        let (second, folder) = (Staging::join(first.folder()).unwrap(), first.folder.clone());
        drop(first);
        assert!(folder.exists());
        drop(second);
        assert!(!folder.exists() && Staging::join(&folder).is_none());
        assert!(Staging::join(root.path()).is_none() && root.path().exists());
    }
}
