//! Decoding audio files.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error as CodecError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::units::{TimeBase, Timestamp};

use super::{pcm, wide};
use crate::channels::Quad;
use crate::{AtPath, Error, Result, files, simd};

const MAX_CODEC_PADDING_S: f64 = 0.5;
/// A damaged header may state any length.
const MAX_RESERVED_SAMPLES: usize = 1 << 25;
const HAS_FIRST_BLOCK: &str = "a file without samples is an error";
const RATES_HZ: std::ops::RangeInclusive<u32> = 1000..=768_000;

/// Decoded samples, with full scale at 1. All are finite.
#[derive(Clone, Debug)]
pub struct Audio {
    /// The samples of each channel; there is at least one channel.
    pub channels: Vec<Vec<f32>>,
    /// The sample rate.
    pub rate_hz: u32,
    /// The largest magnitude.
    pub peak: f32,
}

impl Audio {
    fn checked(self, path: &Path) -> Result<Self> {
        if self.channels.first().is_none_or(Vec::is_empty) {
            Err(Error::input(path, "has no samples"))
        } else if !self.peak.is_finite() {
            Err(Error::input(path, "has NaN or infinite samples"))
        } else {
            Ok(self)
        }
    }

    /// The channels with these indices, sample by sample.
    pub fn quads(&self, indices: [usize; 4]) -> Vec<Quad> {
        super::interleave(indices.map(|index| &self.channels[index][..])).collect()
    }
}

/// Decodes a whole file, and refuses one that is longer than `limit_s`.
pub fn read(path: &Path, limit_s: f64) -> Result<Audio> {
    let mut file = Blocks::open(path)?;
    file.require_within(limit_s)?;
    let audio = file.next((limit_s * f64::from(file.rate_hz)) as usize + 1)?.expect(HAS_FIRST_BLOCK);
    file.require_within(limit_s).map(|()| audio)
}

/// An audio file with any number of channels, read from its start to its end.
pub struct Blocks {
    /// The sample rate.
    pub rate_hz: u32,
    len_samples: Option<u64>,
    path: PathBuf,
    decoder: Decoder,
    read_samples: u64,
}

enum Decoder {
    Wide(wide::Reader),
    General(Reader),
}

impl Blocks {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let (rate_hz, len_samples, decoder) = match wide::open(path) {
            Some(reader) => (
                check_rate(path, reader.spec().sample_rate.into())?,
                Some(reader.duration().into()),
                Decoder::Wide(reader),
            ),
            None => Reader::open(path)
                .map(|reader| (reader.rate_hz, reader.len_samples, Decoder::General(reader)))?,
        };
        Ok(Self { rate_hz, len_samples, path: path.to_owned(), decoder, read_samples: 0 })
    }

    /// The next `count` samples or a few more. Fewer come only at the end, and after that there are none.
    pub fn next(&mut self, count: usize) -> Result<Option<Audio>> {
        let (channels, peak) = match &mut self.decoder {
            Decoder::General(reader) => {
                reader.decode(0, count).map_err(|error| undecodable(&self.path, error))?
            }
            Decoder::Wide(reader) => wide::decode(reader, count)
                .map_err(|error| Error::input(&self.path, format!("cannot be decoded ({error})")))?,
        };
        match channels.first().map_or(0, Vec::len) {
            0 if self.read_samples > 0 => return Ok(None),
            len => self.read_samples += len as u64,
        }
        Audio { channels, rate_hz: self.rate_hz, peak }.checked(&self.path).map(Some)
    }

    /// Only `count` samples from sample `start` on, or as many as there are.
    pub fn span(mut self, start: u64, count: usize) -> Result<Audio> {
        match &mut self.decoder {
            Decoder::General(reader) => reader.read(start, count),
            Decoder::Wide(reader) => {
                reader.seek(start as u32).at(&self.path)?;
                Ok(self.next(count)?.expect(HAS_FIRST_BLOCK))
            }
        }
    }

    /// How long the file lasts: as its header says, or else by decoding it.
    pub fn duration_s(mut self) -> Result<f64> {
        while self.len_samples.is_none() && self.next(1 << 20)?.is_some() {}
        Ok(self.len_samples.unwrap_or(self.read_samples) as f64 / f64::from(self.rate_hz))
    }

    /// Refuses a file whose header, or what has been read of it, is longer than `limit_s`.
    pub fn require_within(&self, limit_s: f64) -> Result<()> {
        if self.read_samples.max(self.len_samples.unwrap_or(0)) as f64 > limit_s * f64::from(self.rate_hz) {
            return Err(Error::input(&self.path, format!("is longer than the limit of {limit_s} s")));
        }
        Ok(())
    }
}

/// An open audio file.
pub struct Reader {
    /// The sample rate.
    pub rate_hz: u32,
    /// The number of channels, if the header says.
    pub channel_count: Option<usize>,
    /// The length, if the header says.
    pub len_samples: Option<u64>,
    path: PathBuf,
    track_id: u32,
    /// Most containers count time in samples, but Matroska usually in milliseconds.
    samples_per_tick: f64,
    container: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    unpack: Option<pcm::Unpack>,
}

impl Reader {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let stream = MediaSourceStream::new(Box::new(File::open(path).at(path)?), Default::default());
        let container = symphonia::default::get_probe()
            .probe(&Hint::new(), stream, Default::default(), Default::default())
            .map_err(|error| {
                Error::input(
                    path,
                    format!("is not in a known audio format, or its header is damaged ({error})"),
                )
            })?;
        let no_audio = || Error::input(path, "has no audio track");
        let track = container.default_track(TrackType::Audio).ok_or_else(no_audio)?;
        let parameters = track.codec_params.as_ref().and_then(|all| all.audio()).ok_or_else(no_audio)?;
        let rate_hz = parameters.sample_rate.unwrap_or(0);
        check_rate(path, rate_hz.into())?;
        // The library plays all that an MP4 file stores, also what an edit list has cut away.
        let info = container.media_info();
        let stated_s = info
            .time_base
            .zip(info.duration)
            .and_then(|(base, ticks)| base.calc_duration(ticks))
            .map(|time| time.as_secs_f64());
        let stored_s = track.num_frames.unwrap_or(0) as f64 / f64::from(rate_hz);
        if files::has_extension(path, &["mp4", "m4a"])
            && stated_s.is_some_and(|stated_s| stated_s > 0.0 && stored_s > stated_s + MAX_CODEC_PADDING_S)
        {
            return Err(Error::input(
                path,
                "was cut without re-encoding, and still holds what was cut: save it as WAV or FLAC",
            ));
        }
        let decoder = symphonia::default::get_codecs()
            .make_audio_decoder(parameters, &Default::default())
            .map_err(|error| undecodable(path, error))?;
        let in_samples =
            |TimeBase { numer, denom }| f64::from(rate_hz) * f64::from(numer.get()) / f64::from(denom.get());
        Ok(Self {
            rate_hz,
            samples_per_tick: track.time_base.map_or(1.0, in_samples),
            channel_count: parameters.channels.as_ref().map(|channels| channels.count()),
            len_samples: track.num_frames,
            path: path.to_owned(),
            track_id: track.id,
            unpack: pcm::unpacker(parameters),
            container,
            decoder,
        })
    }

    /// Decodes `count` samples from sample `start` on, or as many as there are. Call it once.
    pub fn read(&mut self, start: u64, count: usize) -> Result<Audio> {
        let (mut channels, peak) =
            self.decode(start, count).map_err(|error| undecodable(&self.path, error))?;
        channels.iter_mut().for_each(|channel| channel.truncate(count));
        Audio { channels, rate_hz: self.rate_hz, peak }.checked(&self.path)
    }

    fn decode(&mut self, start: u64, count: usize) -> Result<(Vec<Vec<f32>>, f32), CodecError> {
        let (mut to_skip, mut peak) = (start as usize, 0.0);
        // Where packets state no length, a seek in Matroska lands on the one after its aim.
        let margin = if self.samples_per_tick == 1.0 { 0 } else { u64::from(self.rate_hz / 2) };
        if start > margin {
            let ts = Timestamp::new(((start - margin) as f64 / self.samples_per_tick) as i64);
            let landed =
                self.container.seek(SeekMode::Accurate, SeekTo::Timestamp { ts, track_id: self.track_id })?;
            to_skip = (start as f64 - landed.actual_ts.get() as f64 * self.samples_per_tick).round() as usize;
        }
        // The last packet may run past the count.
        let stated = self.len_samples.map_or(0, |len| len.saturating_sub(start) as usize);
        let expected = count.saturating_add(1 << 13).min(stated).min(MAX_RESERVED_SAMPLES);
        let (mut channels, mut decoded) = (Vec::<Vec<f32>>::new(), Vec::<Vec<f32>>::new());
        while channels.first().map_or(0, Vec::len) < count {
            let packet = match self.container.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.track_id => packet,
                Ok(Some(_)) => continue,
                Ok(None) => break,
                // A file that was written to a pipe states no length, and simply ends.
                Err(error) if is_early_end(&error) && self.len_samples.is_none() => break,
                Err(error) => return Err(error),
            };
            match self.unpack {
                Some(unpack) => unpack(&packet.data, &mut decoded),
                None => self.decoder.decode(&packet)?.copy_to_vecs_planar(&mut decoded),
            }
            if channels.is_empty() {
                channels.resize_with(decoded.len(), || Vec::with_capacity(expected));
            } else if channels.len() != decoded.len() {
                return Err(CodecError::Unsupported("the number of channels changes"));
            }
            let skipped = to_skip.min(decoded.first().map_or(0, Vec::len));
            to_skip -= skipped;
            for (channel, samples) in channels.iter_mut().zip(&decoded) {
                channel.extend_from_slice(&samples[skipped..]);
                // Taken while the packet is in the cache. In this order NaN is the largest of all.
                peak = std::cmp::max_by(peak, simd::peak(&samples[skipped..]), f32::total_cmp);
            }
        }
        Ok((channels, peak))
    }
}

/// Refuses a sample rate that no audio has.
pub fn check_rate(path: &Path, rate_hz: f64) -> Result<u32> {
    let whole = rate_hz.round() as u32;
    if RATES_HZ.contains(&whole) {
        return Ok(whole);
    }
    let (lowest, highest) = RATES_HZ.into_inner();
    Err(Error::input(path, format!("has a sample rate of {rate_hz} Hz, outside {lowest} to {highest}")))
}

fn is_early_end(error: &CodecError) -> bool {
    matches!(error, CodecError::IoError(cause) if cause.kind() == ErrorKind::UnexpectedEof)
}

fn undecodable(path: &Path, error: CodecError) -> Error {
    if is_early_end(&error) {
        Error::input(path, "is cut short")
    } else {
        Error::input(path, format!("cannot be decoded as audio ({error})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp_file(folder: &Path) -> PathBuf {
        let path = folder.join("ramp.wav");
        let spec = hound::WavSpec {
            channels: 2,
            sample_rate: 8000,
            bits_per_sample: 24,
            sample_format: hound::SampleFormat::Int,
        };
        let mut writer = hound::WavWriter::create(&path, spec).unwrap();
        (0..8000).flat_map(|i| [i, -i]).for_each(|sample| writer.write_sample(sample).unwrap());
        path
    }

    #[test]
    fn a_span_starts_on_the_very_sample() {
        let folder = tempfile::tempdir().unwrap();
        let audio = Reader::open(&ramp_file(folder.path())).unwrap().read(5001, 2).unwrap();
        let step = 2f32.powi(-23);
        assert_eq!(audio.channels, [[5001.0 * step, 5002.0 * step], [-5001.0 * step, -5002.0 * step]]);
    }

    #[test]
    fn a_span_is_found_where_time_is_counted_in_milliseconds() {
        // ffmpeg -f lavfi -i aevalsrc=n/32768:s=8000:d=1 -c:a flac -sample_fmt s16 -bitexact ramp.mka
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/ramp.mka");
        for start in [700, 5001, 7998] {
            let audio = Reader::open(&path).unwrap().read(start, 2).unwrap();
            assert_eq!(audio.channels, [[start, start + 1].map(|sample| sample as f32 / 32768.0)]);
        }
    }

    #[test]
    fn every_channel_count_and_sample_type_gives_its_own_samples() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("many.wav");
        for (channels, bits_per_sample) in
            [1, 2, 3, 4, 16, 25, 32, 36].into_iter().flat_map(|count| [(count, 16), (count, 24)])
        {
            let spec = hound::WavSpec {
                channels,
                sample_rate: 8000,
                bits_per_sample,
                sample_format: hound::SampleFormat::Int,
            };
            let mut writer = hound::WavWriter::create(&path, spec).unwrap();
            (0..5 * i32::from(channels))
                .for_each(|n| writer.write_sample(-n << (bits_per_sample - 16)).unwrap());
            writer.finalize().unwrap();
            let expected = |channel: u16| {
                (0..5).map(|n| -f32::from(n * channels + channel) / 32768.0).collect::<Vec<_>>()
            };
            assert_eq!(read(&path, 1.0).unwrap().channels, (0..channels).map(expected).collect::<Vec<_>>());
        }
    }

    #[test]
    fn long_and_truncated_files_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = ramp_file(folder.path());
        assert_eq!(read(&path, 1.0).unwrap().channels[1].len(), 8000);
        assert!(read(&path, 0.5).unwrap_err().to_string().contains("longer than"));
        File::options().write(true).open(&path).unwrap().set_len(30_000).unwrap();
        assert!(read(&path, 1.0).unwrap_err().to_string().contains("ramp.wav: is cut short"));
    }
}
