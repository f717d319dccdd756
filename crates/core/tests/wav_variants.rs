//! WAV files from other programs, against the figures that came with them.

use std::path::PathBuf;

use seldgen_core::audio;

/// RF64, big-endian, µ-law with a short header, and a chunk that is longer than its file.
const REFUSED: [&str; 5] = [
    "libbw64-rect_24bit_rf64.wav",
    "scipy-44100Hz-le-1ch-4bytes-rf64.wav",
    "scipy-44100Hz-be-1ch-4bytes.wav",
    "scipy-8000Hz-le-1ch-1byte-ulaw.wav",
    "scipy-44100Hz-le-1ch-4bytes.wav",
];

#[test]
#[ignore = "needs SELDGEN_TEST_DATA"]
fn each_is_read_right_or_refused_by_name() {
    let folder = PathBuf::from(std::env::var_os("SELDGEN_TEST_DATA").unwrap()).join("wav-variants");
    let expected = std::fs::read_to_string(folder.join("expected.csv")).unwrap();
    assert_eq!(expected.lines().count(), 16);
    for row in expected.lines().skip(1).map(|line| Vec::from_iter(line.split(','))) {
        let (name, number) = (row[0], |column: usize| row[column].parse::<f64>().unwrap());
        let read = audio::read(&folder.join(name), 10.0);
        if REFUSED.contains(&name) {
            assert!(read.unwrap_err().to_string().contains(name));
            continue;
        }
        let (audio, samples) = read.map(|it| (it.clone(), it.channels.concat())).unwrap();
        let shape = [audio.channels.len(), audio.rate_hz as usize, audio.channels[0].len()];
        assert_eq!(shape, [3, 4, 6].map(|column| number(column) as usize), "{name}");
        let rms =
            (samples.iter().map(|&it| f64::from(it).powi(2)).sum::<f64>() / samples.len() as f64).sqrt();
        assert!((f64::from(audio.peak) - number(7)).abs() < 1e-6 && (rms - number(8)).abs() < 1e-6, "{name}");
    }
}
