//! A camera picture as the perception network reads it.

use evaps_core::picture::Picture;

/// Rows and columns.
pub const CAMERA: [usize; 2] = [120, 160];

/// `[120, 160, 3]`: red, green and blue of each pixel.
pub fn camera_pixels(picture: &Picture) -> Vec<u8> {
    let [height, width] = CAMERA;
    if [picture.height(), picture.width()] == CAMERA {
        return picture.rgb().to_vec();
    }
    picture.resized(width, height).rgb().to_vec()
}
