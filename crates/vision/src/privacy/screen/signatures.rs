//! The first bytes of picture files, wherever they lie.

use memchr::memmem::find_iter;

/// Judges the bytes that follow a signature. Three or four alone turn up in any point cloud.
type Sequel = fn(&[u8]) -> bool;

const ANY: Sequel = |_| true;

const SIGNATURES: [(&str, &[u8], Sequel); 16] = [
    ("JPEG", b"\xff\xd8\xff", |rest| match rest {
        [0xdb, 0, 0x43 | 0x84, ..] => true,
        [0xe0..=0xfe, _, _, tag @ ..] => {
            [b"JFIF", b"Exif", b"AVI1", b"Adob", b"Lavc"].iter().any(|name| tag.starts_with(*name))
        }
        _ => false,
    }),
    ("PNG", b"\x89PNG\r\n\x1a\n", ANY),
    ("WebP", b"WEBPVP8", ANY),
    ("GIF", b"GIF8", |rest| matches!(rest, [b'7' | b'9', b'a', ..])),
    // After the size and four reserved zeros: where the pixels begin, and a header's length.
    ("BMP", b"BM", |rest| {
        matches!(rest, [_, _, _, _, 0, 0, 0, 0, _, _, 0, 0, 40 | 108 | 124, 0, 0, 0, ..])
    }),
    ("TIFF", b"II*\0", |rest| matches!(rest, [8, 0, 0, 0, ..] | [_, 1..=4, 0, 0, ..])),
    ("TIFF", b"MM\0*", |rest| matches!(rest, [0, 0, 0, 8, ..] | [0, 0, 1..=4, _, ..])),
    ("HEIF", b"ftypheic", ANY),
    ("AVIF", b"ftypavif", ANY),
    // The same in base64.
    ("JPEG", b"/9j/4A", ANY),
    ("JPEG", b"/9j/4Q", ANY),
    ("JPEG", b"/9j/2w", ANY),
    ("PNG", b"iVBORw0KGgo", ANY),
    ("WebP", b"UklGR", |rest| rest.get(6..).is_some_and(|rest| rest.starts_with(b"XRUJQ"))),
    ("GIF", b"R0lGOD", ANY),
    ("data URI's", b"data:image/", ANY),
];

/// The format of a picture file that begins anywhere in `data`.
pub(super) fn picture_file_in(data: &[u8]) -> Option<&'static str> {
    let occurs = |(_, signature, sequel): &(&str, &[u8], Sequel)| {
        find_iter(data, signature).any(|at| sequel(&data[at + signature.len()..]))
    };
    SIGNATURES.into_iter().find(occurs).map(|(format, ..)| format)
}
