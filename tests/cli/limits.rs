//! Input past a limit is refused by name, within caps on memory and processor time.

use std::fs::File;
use std::io::Write;

use crate::support::Studio;

/// Files are far larger than this, so reading one whole ends the process.
const CAPS: &str = "ulimit -v 2000000; ulimit -t 10";

fn refuses(studio: &Studio, words: &str, phrase: &str) {
    let output = studio.limited(CAPS, &format!("{words} --threads 2")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)) && message.contains(phrase), "{words}: {message}");
}

/// A file that starts with some bytes, and takes no room on the disk for its others.
fn sparse(studio: &Studio, name: &str, start: &[u8], len: u64) {
    studio.write(name, start);
    File::options().write(true).open(studio.path(name)).unwrap().set_len(len).unwrap();
}

fn long_wav(studio: &Studio, name: &str, channels: usize, hours: f64) {
    use seldgen_core::audio::{Encoding, write_wav_header};
    let (samples, mut header) = ((hours * 3600.0) as usize * 24_000 * channels, Vec::new());
    write_wav_header(&mut header, samples, channels, Encoding::Pcm16).unwrap();
    sparse(studio, name, &header, Encoding::Pcm16.file_bytes(samples));
}

#[test]
fn settings() {
    let studio = Studio::new();
    for (words, phrase) in [
        ("--duration 3601", "duration"),
        ("--polyphony 65", "polyphony"),
        ("--mixtures 10000001", "mixtures"),
        ("--hours 1e30", "hours"),
        ("--rirs builtin:shoebox:10001", "10000"),
        ("--rirs builtin:shoebox --set shoebox.rt60_s=1000", "rt60_s"),
    ] {
        refuses(&studio, words, phrase);
    }
}

#[test]
fn audio() {
    let studio = Studio::new();
    long_wav(&studio, "long.wav", 4, 3.1);
    refuses(&studio, "features long.wav --out out", "long.wav: is longer than the limit of 10800 s");
    long_wav(&studio, "long/hum/1.wav", 2, 8.0);
    refuses(&studio, "--clips long", "1.wav: is longer than the limit of 1800 s");
    long_wav(&studio, "ring/3.wav", 4, 4.0);
    refuses(&studio, "--mixtures 1", "3.wav: is longer than the limit of 30 s");
}

/// Fuzzing found that these overflow in the decoder's arithmetic.
#[test]
fn wav_headers_with_odd_channels() {
    let studio = Studio::new();
    let pcm_guid = b"\x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
    let highest_speaker = [&[22, 0, 32, 0, 0, 0, 0, 0x80], &pcm_guid[..]].concat();
    for (tag, channels, extension) in [(1u16, 40_000u16, Vec::new()), (0xfffe, 2, highest_speaker)] {
        let rates_and_sizes = [0xc0, 0x5d, 0, 0, 0, 0xee, 2, 0, 8, 0, 32, 0];
        let format = [&tag.to_le_bytes()[..], &channels.to_le_bytes(), &rates_and_sizes, &extension].concat();
        let chunk =
            |name: &[u8], content: &[u8]| [name, &(content.len() as u32).to_le_bytes(), content].concat();
        let body = [b"WAVE".to_vec(), chunk(b"fmt ", &format), chunk(b"data", &[1; 8000])].concat();
        studio.write("odd.wav", chunk(b"RIFF", &body));
        refuses(&studio, "features odd.wav --out out", "odd.wav: ");
    }
}

#[test]
fn text() {
    let studio = Studio::new();
    sparse(&studio, "huge.csv", b"", 4 << 30);
    let events =
        "sound_event_recording,start_time,end_time,ele,azi\n".to_owned() + &"knock,0,3600,0,0\n".repeat(9000);
    studio.write("events.csv", events);
    studio.write("late.csv", "4000000000,0,0,100,0");
    studio.write("crowd.csv", "0,0,0,100,0\n".repeat(20_000));
    studio.write("deep.toml", format!("seed = {}", "[".repeat(100_000)));
    studio.write("plans/deep.json", "[".repeat(100_000));
    for (words, phrase) in [
        ("--clips huge.csv", "huge.csv: is larger than the limit"),
        ("--recipe huge.csv", "huge.csv: is larger than the limit"),
        ("--recipe deep.toml", "deep.toml"),
        ("--plan plans --rirs ring --clips clips", "deep.json"),
        ("score --ref huge.csv --pred huge.csv", "huge.csv: is larger than the limit"),
        ("score --ref events.csv --pred events.csv", "events.csv:29: the events have more frames"),
        ("score --ref late.csv --pred late.csv", "late.csv:1"),
        ("score --ref crowd.csv --pred crowd.csv", "crowd.csv: has more than 100 rows"),
    ] {
        refuses(&studio, words, phrase);
    }
}

#[test]
fn matlab() {
    let element = |kind: u32, content: &[u8]| {
        let padding = vec![0; content.len().next_multiple_of(8) - content.len()];
        [&kind.to_le_bytes(), &(content.len() as u32).to_le_bytes(), content, &padding].concat()
    };
    let array = |class: u8, content: &[u8]| {
        let head =
            [element(6, &[class, 0, 0, 0, 0, 0, 0, 0]), element(5, &[1, 0, 0, 0]), element(1, b"rirdata")];
        element(14, &[&head.concat(), content].concat())
    };
    let mut deflater = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    deflater.write_all(&vec![0; 64 << 20]).unwrap();
    let studio = Studio::new();
    studio.write("tau/rirs_01_bomb_shelter.mat", "");
    for (content, phrase) in [
        (element(15, &deflater.finish().unwrap()), "is larger than the limit of 16 MiB"),
        ((0..1000).fold(Vec::new(), |inner, _| array(1, &inner)), "is nested deeper than the limit"),
        (
            array(2, &[element(5, &[1, 0, 0, 0]), element(1, &vec![b'a'; 1 << 20])].concat()),
            "has a struct with more",
        ),
    ] {
        studio.write("tau/rirdata.mat", [&[b' '; 124][..], b"\x00\x01IM", &content].concat());
        refuses(&studio, "--rirs tau", &format!("rirdata.mat: {phrase}"));
    }
}

#[test]
#[cfg(feature = "train")]
fn models() {
    let studio = Studio::new();
    long_wav(&studio, "concert.wav", 4, 4.0);
    for (name, bytes) in [("bare", 4u64 << 30), ("vast", 40 << 30)] {
        let header = format!(r#"{{"w":{{"dtype":"U8","shape":[{bytes}],"data_offsets":[0,{bytes}]}}}}"#);
        let start = [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat();
        sparse(&studio, &format!("{name}.safetensors"), &start, start.len() as u64 + bytes);
    }
    let train = "train dst --rirs ring --clips clips --out run";
    for (words, phrase) in [
        ("predict concert.wav clips --out out", "concert.wav: is not a safetensors file"),
        ("predict bare.safetensors clips --out out", "bare weights"),
        ("inspect bare.safetensors", "bare weights"),
        ("import vast.safetensors --model dst --stats concert.wav --out out.safetensors", "limit of 12 GB"),
        (&format!("{train} --batch 4097"), "batch"),
        (&format!("{train} --set model.filters=4096 --set model.blocks=64"), "limit"),
    ] {
        refuses(&studio, words, phrase);
    }
}
