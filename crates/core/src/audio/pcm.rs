//! Packets of plain samples, converted in bulk.
//!
//! The decoding library takes PCM one sample at a time, which would be a fifth of the time of a short job.

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_PCM_F32LE, CODEC_ID_PCM_S16LE};

use crate::simd;

/// Replaces the content of each channel by its samples in a packet.
pub(super) type Unpack = fn(&[u8], &mut Vec<Vec<f32>>);

/// The conversion for the layouts that clips, responses and noise recordings nearly always have.
pub(super) fn unpacker(parameters: &AudioCodecParameters) -> Option<Unpack> {
    let fills_its_bytes =
        parameters.bits_per_coded_sample.is_none_or(|bits| Some(bits) == parameters.bits_per_sample);
    match (parameters.codec, parameters.channels.as_ref().filter(|_| fills_its_bytes)?.count()) {
        (CODEC_ID_PCM_S16LE, 1) => Some(unpack::<1, 2>),
        (CODEC_ID_PCM_S16LE, 2) => Some(unpack::<2, 2>),
        (CODEC_ID_PCM_S16LE, 4) => Some(unpack::<4, 2>),
        (CODEC_ID_PCM_F32LE, 4) => Some(unpack::<4, 4>),
        _ => None,
    }
}

fn unpack<const CHANNELS: usize, const BYTES: usize>(packet: &[u8], channels: &mut Vec<Vec<f32>>) {
    let frames = packet.as_chunks::<BYTES>().0.as_chunks::<CHANNELS>().0;
    channels.resize(CHANNELS, Vec::new());
    channels.iter_mut().for_each(|channel| channel.resize(frames.len(), 0.0));
    let channels: &mut [Vec<f32>; CHANNELS] = channels.first_chunk_mut().expect("there are that many");
    simd::widest(
        #[inline(always)]
        || {
            let outputs = channels.each_mut().map(|channel| &mut channel[..frames.len()]);
            // A frame at a time, with every index known when compiling, is the order that vectorises.
            for (at, frame) in frames.iter().enumerate() {
                for channel in 0..CHANNELS {
                    outputs[channel][at] = match frame[channel][..] {
                        [a, b] => f32::from(i16::from_le_bytes([a, b])) / 32768.0,
                        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]),
                        _ => unreachable!("16-bit integers or 32-bit floats"),
                    };
                }
            }
        },
    );
}
