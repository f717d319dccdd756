//! Finding and reading users' files.

use std::ffi::OsStr;
use std::fs;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::seed::Seed;
use crate::{AtPath, Error, Result, check_format_version};

/// AudioSet's largest list has 100 MB.
const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Every file below `root`, sorted by name. Links are followed; hidden files and the litter that archives
/// and file servers leave are passed over.
pub fn walk(root: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_litter(entry.file_name())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let (path, below_root) = (error.path().unwrap_or(root).to_owned(), error.depth() > 0);
                match error.into_io_error() {
                    // A dangling link is listed, so that whoever wants the file can say that it is missing.
                    Some(cause) if below_root && cause.kind() == ErrorKind::NotFound => files.push(path),
                    Some(cause) => return Err(Error::Io { path, cause }),
                    // A link back to a folder that is being walked adds nothing.
                    None => {}
                }
            }
        }
    }
    files.sort();
    Ok(files)
}

/// What lies directly in `folder`, sorted and without litter; nothing if there is no such folder.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        if !is_litter(&entry.file_name()) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// The child of `folder` with this name, in any letter case.
pub fn child_named(folder: &Path, wanted: &str) -> Result<Option<PathBuf>> {
    Ok(children(folder)?.into_iter().find(|path| name(path).eq_ignore_ascii_case(wanted)))
}

fn is_litter(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX" || name == "@eaDir"
}

/// What follows `builtin:`, for a source that is no file.
pub fn builtin(source: &Path) -> Option<&str> {
    source.to_str()?.strip_prefix("builtin:")
}

/// The last part of a path.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The last part of a path, without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A path without links or dots, which stays the same when the folders that it lacks are made.
pub fn true_place(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors().find_map(resolved).as_deref().unwrap_or(&path).components().collect()
}

/// The parts of `path` below `root`.
pub fn parts_below(root: &Path, path: &Path) -> Vec<String> {
    path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy().into_owned()).collect()
}

/// Whether the extension is one of these, in any letter case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// A UTF-8 file's text, without a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    if path.metadata().at(path)?.len() > MAX_TEXT_BYTES {
        return Err(Error::input(
            path,
            format!("is larger than the limit of {} MiB for text", MAX_TEXT_BYTES >> 20),
        ));
    }
    let text = String::from_utf8(fs::read(path).at(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        Error::at_line(path, line as u64, "is not UTF-8 text: save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A number that follows from a file's size and some of its bytes. Reading all of a large dataset would take minutes.
pub fn fingerprint(path: &Path) -> Result<u64> {
    const PLACES: u64 = 8;
    let mut file = fs::File::open(path).at(path)?;
    let (len, mut bytes) = (file.metadata().at(path)?.len(), Vec::new());
    for place in 0..PLACES {
        file.seek(SeekFrom::Start(len / PLACES * place)).at(path)?;
        file.by_ref().take(4096).read_to_end(&mut bytes).at(path)?;
    }
    Ok(Seed::new(len).with_bytes(&bytes).digest())
}

/// A hash of all of a file's bytes.
pub fn full_hash(path: &Path) -> Result<u128> {
    let (mut file, mut hash) = (fs::File::open(path).at(path)?, xxhash_rust::xxh3::Xxh3::new());
    std::io::copy(&mut file, &mut hash).at(path)?;
    Ok(hash.digest128())
}

/// Reads a TOML file into a type.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    toml::from_str(&read_text(path)?).map_err(|error| Error::input(path, error.to_string().trim_end()))
}

/// Reads a JSON file that seldgen wrote. A later format may have other keys, so its version is looked at first.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(&read_text(path)?, path)
}

/// The same for text that was read from `path`.
pub fn parse_json<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    let wrong = |error| Error::input(path, format!("is damaged, or is another kind of file ({error})"));
    let json: serde_json::Value = serde_json::from_str(text).map_err(wrong)?;
    check_format_version(
        path,
        json["format_version"].as_u64().map_or(0, |it| it.try_into().unwrap_or(u32::MAX)),
    )?;
    serde_json::from_value(json).map_err(wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_walk_skips_litter_and_survives_links() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir_all(root.join("b/__MACOSX")).unwrap();
        for file in ["b/2.wav", "b/._2.wav", "b/__MACOSX/2.wav", ".DS_Store", "a.wav"] {
            fs::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink(root, root.join("b/loop")).unwrap();
        std::os::unix::fs::symlink(root.join("gone"), root.join("c.wav")).unwrap();
        let found: Vec<_> =
            walk(root).unwrap().iter().map(|path| parts_below(root, path).join("/")).collect();
        assert_eq!(found, ["a.wav", "b/2.wav", "c.wav"]);
    }
}
