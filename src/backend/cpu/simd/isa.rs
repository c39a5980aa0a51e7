//! Which vector instructions the processor has.

use crate::error::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// What every processor of the architecture has: SSE2, or NEON.
    Portable,
    Avx2,
    Avx2Vnni,
    Avx512,
    Avx512Vnni,
    /// As `Avx512Vnni` until the process has the permission that AMX needs.
    Amx,
}

/// A level that this processor has.
#[derive(Clone, Copy)]
pub struct Isa(Level);

impl Level {
    pub const BEST_FIRST: [Self; 6] =
        [Self::Amx, Self::Avx512Vnni, Self::Avx512, Self::Avx2Vnni, Self::Avx2, Self::Portable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx2Vnni => "avx2-vnni",
            Self::Avx512 => "avx512",
            Self::Avx512Vnni => "avx512-vnni",
            Self::Amx => "amx",
        }
    }

    /// These are the features that each `enter` enables.
    #[cfg(target_arch = "x86_64")]
    fn is_present(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Portable => true,
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            Self::Avx2Vnni => Self::Avx2.is_present() && has!("avxvnni"),
            Self::Avx512 => {
                let parts = [has!("avx512f"), has!("avx512bw"), has!("avx512dq"), has!("avx512vl")];
                Self::Avx2.is_present() && parts == [true; 4]
            }
            Self::Avx512Vnni => Self::Avx512.is_present() && has!("avx512vnni"),
            Self::Amx => Self::Avx512Vnni.is_present() && super::amx::is_present(),
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn is_present(self) -> bool {
        self == Self::Portable
    }
}

impl Isa {
    /// The best that the processor has, unless a level is forced.
    pub fn new(forced: Option<Level>) -> Result<Self> {
        let best = Level::BEST_FIRST.into_iter().find(|level| level.is_present());
        let best = best.unwrap_or(Level::Portable);
        let level = forced.unwrap_or(best);
        ensure!(
            UnsupportedDevice: level.is_present(),
            "tier is {}, but the processor lacks those instructions: its best tier is {}",
            level.name(),
            best.name()
        );
        #[cfg(target_arch = "x86_64")]
        ensure!(
            UnsupportedDevice: forced != Some(Level::Amx) || super::amx::ask_permission(),
            "tier is amx, but the system refuses this process its use: {}",
            std::io::Error::last_os_error()
        );
        Ok(Self(level))
    }

    #[cfg(target_arch = "x86_64")]
    pub fn may_use_tiles(self) -> bool {
        self.0 == Level::Amx && super::amx::is_permitted()
    }

    pub fn level(self) -> Level {
        self.0
    }
}
