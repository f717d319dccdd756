//! Times simulated responses, and prints a CSV row for each room. `benches/shoebox.py` reads it.

use std::hint::black_box;
use std::time::Instant;

use seldgen_core::channels::Array;
use seldgen_core::seed::Seed;
use seldgen_rirs::Shoebox;

const RESPONSES: u32 = 500;

fn main() {
    println!("format,length_m,width_m,height_m,rt60_s,taps,seconds");
    for (size_m, rt60_s) in [([4.0, 3.0, 2.5], 0.2), ([7.0, 5.0, 3.0], 0.5), ([12.0, 9.0, 4.5], 0.8)] {
        let room = Shoebox {
            size_m,
            rt60_s: [rt60_s; 7],
            microphone_m: size_m.map(|it| 0.4 * it),
            heading_deg: 0.0,
        };
        for array in [Array::Foa, Array::Mic] {
            let (start, mut taps) = (Instant::now(), 0);
            for index in 0..RESPONSES {
                let source_m = size_m.map(|it| it * (0.6 + 0.3 * f64::from(index) / f64::from(RESPONSES)));
                taps = black_box(room.response(source_m, array, Seed::new(index.into()))).len();
            }
            let ([length, width, height], seconds) =
                (size_m, start.elapsed().as_secs_f64() / f64::from(RESPONSES));
            println!("{array},{length},{width},{height},{rt60_s},{taps},{seconds}");
        }
    }
}
