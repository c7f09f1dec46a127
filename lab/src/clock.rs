//! A wall clock of some programs' own, to step. libfaketime would have to be installed, and this
//! needs only the C compiler that the build does. Linux only.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::PathBuf,
    process::Command,
};

use crate::{
    Lab,
    credentials::random_hex,
    error::{Doing, Error},
    process::tail,
};

/// A clock that is right until it is set.
#[derive(Debug)]
pub struct Clock {
    library: PathBuf,
    path: PathBuf,
    file: File,
}

impl Clock {
    /// Builds it in the lab's folder.
    pub fn new(lab: &Lab) -> Result<Self, Error> {
        let path = lab.dir().join(format!("clock-{}", random_hex::<4>()?));
        let [source, library] = ["c", "so"].map(|it| path.with_extension(it));
        fs::write(&source, include_str!("clock.c")).doing("write the clock's source")?;
        let mut cc = Command::new("cc");
        let built = cc.args(["-shared", "-fPIC", "-o"]).args([&library, &source]).output();
        let built = built.doing("run cc")?;
        if !built.status.success() {
            let (problem, log) = ("did not build the clock".into(), tail(&built.stderr));
            return Err(Error::Process { name: "cc".into(), problem, log });
        }
        let clock = Self { library, file: File::create(&path).doing("create a clock")?, path };
        clock.set_ahead(0)?;
        Ok(clock)
    }

    /// Has a command read this clock.
    pub fn apply_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("LD_PRELOAD", &self.library).env("LAB_CLOCK", &self.path)
    }

    /// Steps it, at once for every program that reads it, to so many seconds ahead of the truth.
    pub fn set_ahead(&self, seconds: i64) -> Result<(), Error> {
        self.file.write_all_at(&seconds.to_ne_bytes(), 0).doing("set a clock")
    }
}
