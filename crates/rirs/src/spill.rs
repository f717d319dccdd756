//! Responses kept on disk, ready for rendering.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use seldgen_core::channels::Quad;
use seldgen_core::staging::Staging;
use seldgen_core::{AtPath, Result};

use crate::direct::DirectSound;
use crate::response::Response;
use crate::store::BlockKey;

/// Serves single responses in any order, where a source gives only whole blocks, to be unpacked and converted. The
/// system keeps as much of them in memory as it can spare, once for all the processes that share the folder.
///
/// A block's file lists where each response starts and where the last ends, and then has each one's direct sound and
/// taps. It ends with its folder, so it needs no version.
pub(crate) struct Spill {
    staging: Staging,
    folder: PathBuf,
}

impl Spill {
    /// The bank's fingerprint keeps it apart from others in the folder.
    pub fn new(staging: Staging, fingerprint: u64) -> Self {
        Self { folder: staging.folder().join(format!("{fingerprint:x}")), staging }
    }

    /// A response of a block. `read` gives the whole block, and is called once for it among all processes.
    pub fn get(
        &self,
        (room, array, block): BlockKey,
        index: usize,
        read: impl FnOnce() -> Result<Vec<Arc<Response>>>,
    ) -> Result<Response> {
        let path = self.folder.join(format!("{room}-{array}-{block}"));
        if !path.exists() {
            fs::create_dir_all(&self.folder).at(&self.folder)?;
            let turn = File::create(path.with_extension("lock")).at(&self.folder)?;
            // Where files cannot be locked, a block may only be read twice.
            let _ = turn.lock();
            if !path.exists() {
                let responses = read()?;
                self.staging.write_with(&path, |file| write_block(file, &responses))?;
            }
        }
        read_response(&path, index).at(&path)
    }
}

fn write_block(file: &mut File, responses: &[Arc<Response>]) -> io::Result<()> {
    let mut starts = vec![size_of::<u64>() as u64 * (responses.len() as u64 + 1)];
    for (index, response) in responses.iter().enumerate() {
        starts.push(starts[index] + (size_of::<DirectSound>() + size_of_val(&response.samples[..])) as u64);
    }
    let mut file = BufWriter::new(file);
    file.write_all(bytemuck::cast_slice(&starts))?;
    for response in responses {
        file.write_all(bytemuck::bytes_of(&response.direct))?;
        file.write_all(bytemuck::cast_slice(&response.samples))?;
    }
    file.flush()
}

fn read_response(path: &Path, index: usize) -> io::Result<Response> {
    let (mut file, mut bounds) = (File::open(path)?, [0u64; 2]);
    file.seek(SeekFrom::Start((index * size_of::<u64>()) as u64))?;
    file.read_exact(bytemuck::bytes_of_mut(&mut bounds))?;
    let taps = ((bounds[1] - bounds[0]) as usize - size_of::<DirectSound>()) / size_of::<Quad>();
    let mut response = Response { samples: vec![[0.0; 4]; taps], direct: bytemuck::Zeroable::zeroed() };
    file.seek(SeekFrom::Start(bounds[0]))?;
    file.read_exact(bytemuck::bytes_of_mut(&mut response.direct))?;
    file.read_exact(bytemuck::cast_slice_mut(&mut response.samples))?;
    Ok(response)
}
