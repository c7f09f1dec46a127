//! Each target on its seeds, on all that has ever failed it, and on seeded damage to those.

use std::fs;

use fastrand::Rng;

const DAMAGES: usize = 30;

fn damaged(mut input: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    let (at, other) = (random.usize(..input.len()), input[random.usize(..input.len())]);
    match random.u8(..5) {
        0 => input.truncate(at),
        1 => input[at] = random.u8(..),
        2 => input[at] = other,
        3 => input.insert(at, other),
        _ => drop(input.drain(at..=at)),
    }
    input
}

#[test]
fn every_check_holds() {
    for target in &fuzz::TARGETS {
        let files = target.seeds().flat_map(|folder| fs::read_dir(folder).unwrap());
        let files: Vec<_> = files.map(|it| it.unwrap().path()).collect();
        assert!(!files.is_empty(), "{} has no seeds", target.name);
        for file in files {
            eprintln!("{}", file.display());
            let (input, mut random) = (fs::read(file).unwrap(), Rng::with_seed(1));
            (target.check)(&input);
            (0..DAMAGES).for_each(|_| (target.check)(&damaged(input.clone(), &mut random)));
        }
    }
}
