//! Writing WAV files.
//!
//! The header is written here because WAV libraries choose the "extensible" form for more than two channels,
//! which Python's `wave` module refuses before 3.12, and the official baselines open every file with it.

use std::io::{self, Write};

use crate::approx::ROUNDER;
use crate::{RATE_HZ, simd};

const HEADER_BYTES: u64 = 44;

/// How samples are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// 16-bit integers, rounded to nearest.
    Pcm16,
    /// 32-bit floats.
    Float32,
}

impl Encoding {
    fn tag_and_bytes(self) -> (u16, u16) {
        match self {
            Self::Pcm16 => (1, 2),
            Self::Float32 => (3, 4),
        }
    }

    /// The size of a file that holds this many samples, counted over all channels.
    pub fn file_bytes(self, samples: usize) -> u64 {
        HEADER_BYTES + samples as u64 * u64::from(self.tag_and_bytes().1)
    }
}

/// Writes interleaved samples at [`RATE_HZ`], with full scale at 1.
pub fn write_wav(
    out: &mut impl Write,
    samples: &[f32],
    channels: usize,
    encoding: Encoding,
) -> io::Result<()> {
    write_wav_header(out, samples.len(), channels, encoding)?;
    write_wav_samples(out, samples, encoding)
}

/// The start of such a file, for so many samples over all channels.
pub fn write_wav_header(
    out: &mut impl Write,
    samples: usize,
    channels: usize,
    encoding: Encoding,
) -> io::Result<()> {
    let ((tag, sample_bytes), channels) = (encoding.tag_and_bytes(), channels as u16);
    let file_bytes = u32::try_from(encoding.file_bytes(samples)).map_err(|_| io::ErrorKind::FileTooLarge)?;
    let header: [&[u8]; 12] = [
        b"RIFF",
        &(file_bytes - 8).to_le_bytes(),
        b"WAVEfmt ",
        &16u32.to_le_bytes(),
        &tag.to_le_bytes(),
        &channels.to_le_bytes(),
        &RATE_HZ.to_le_bytes(),
        &(RATE_HZ * u32::from(channels * sample_bytes)).to_le_bytes(),
        &(channels * sample_bytes).to_le_bytes(),
        &(8 * sample_bytes).to_le_bytes(),
        b"data",
        &(file_bytes - HEADER_BYTES as u32).to_le_bytes(),
    ];
    out.write_all(&header.concat())
}

/// Its next samples.
pub fn write_wav_samples(out: &mut impl Write, samples: &[f32], encoding: Encoding) -> io::Result<()> {
    // Pieces that stay in the processor's cache between conversion and writing.
    let mut integers = Vec::new();
    for piece in samples.chunks(1 << 17) {
        match encoding {
            Encoding::Float32 => {
                out.write_all(&piece.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>())?
            }
            Encoding::Pcm16 => {
                integers.resize(piece.len(), 0);
                quantise(piece, &mut integers);
                out.write_all(bytemuck::cast_slice(&integers))?;
            }
        }
    }
    Ok(())
}

fn quantise(samples: &[f32], integers: &mut [i16]) {
    // Unlike `as i16`, rounding by addition vectorises.
    simd::widest(
        #[inline(always)]
        || {
            for (integer, sample) in integers.iter_mut().zip(samples) {
                *integer = (((sample * 32768.0).clamp(-32768.0, 32767.0) + ROUNDER).to_bits() as i16).to_le();
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [f32; 8] = [0.0, 0.5, -0.5, 1.6 / 32768.0, -1.6 / 32768.0, 1.0, -1.0, 7.0];

    fn written(encoding: Encoding) -> Vec<u8> {
        let mut bytes = Vec::new();
        write_wav(&mut bytes, &SAMPLES, 4, encoding).unwrap();
        assert_eq!(bytes.len() as u64, encoding.file_bytes(SAMPLES.len()));
        bytes
    }

    #[test]
    fn pcm_is_rounded_and_has_the_plain_header() {
        let bytes = written(Encoding::Pcm16);
        assert_eq!(bytes[20..22], [1, 0]);
        let mut reader = hound::WavReader::new(&bytes[..]).unwrap();
        assert_eq!((reader.spec().channels, reader.spec().sample_rate), (4, 24_000));
        let samples: Vec<i16> = reader.samples().map(Result::unwrap).collect();
        assert_eq!(samples, [0, 16384, -16384, 2, -2, 32767, -32768, 32767]);
    }

    #[test]
    fn floats_are_kept_exactly() {
        let bytes = written(Encoding::Float32);
        let samples: Vec<f32> =
            hound::WavReader::new(&bytes[..]).unwrap().samples().map(Result::unwrap).collect();
        assert_eq!(samples, SAMPLES);
    }
}
