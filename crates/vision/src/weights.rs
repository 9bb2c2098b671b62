//! The outside weights that evaps uses: where their makers publish them, and their hashes.

use evaps_core::error::{Error, Result};
use evaps_host::locate::{CAMERA_MODEL, FACE_MODEL};
use sha2::{Digest, Sha256};

use crate::encoder;

const FACE_SHA256: &str = "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12";
const RESNET_SHA256: &str = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612";
/// Of the same file with only the stages that the encoder runs, which is a sixteenth of the size.
const CUT_RESNET_SHA256: &str = "80ca08258d4bdb5498007ec0b9ead848aaa4feddb7a8445cf69ab8636922b417";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Weights {
    /// The face detector, YuNet
    Faces,
    /// The camera encoder, ResNet-18
    Camera,
}

impl Weights {
    pub fn title(self) -> &'static str {
        match self {
            Self::Faces => "the face detector",
            Self::Camera => "the camera encoder",
        }
    }

    /// The name that it is installed under, then any other that its maker gives it.
    pub fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Faces => &[FACE_MODEL],
            Self::Camera => &[CAMERA_MODEL, "model.safetensors"],
        }
    }

    /// `hub` is Hugging Face's address, or a mirror's.
    pub fn url(self, hub: &str) -> String {
        match self {
            Self::Faces => format!(
                "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/\
                 0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/{FACE_MODEL}"
            ),
            Self::Camera => format!("{hub}/timm/resnet18.a1_in1k/resolve/main/model.safetensors"),
        }
    }

    /// Refuses any file but the one that was pinned.
    pub fn check(self, bytes: &[u8]) -> Result<()> {
        let pinned: &[&str] = match self {
            Self::Faces => &[FACE_SHA256],
            Self::Camera => &[RESNET_SHA256, CUT_RESNET_SHA256],
        };
        let found: String =
            Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        if pinned.contains(&found.as_str()) {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "these {} bytes are cut off, or are not the weights of {}: their sha256 is {found}, \
             not {}",
            bytes.len(),
            self.title(),
            pinned[0]
        )))
    }

    /// What is installed of a file that passes [`Self::check`].
    pub fn installable(self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        self.check(&bytes)?;
        let kept = if self == Self::Camera { encoder::resnet::cut(&bytes)? } else { bytes };
        self.check(&kept).map(|()| kept)
    }
}
