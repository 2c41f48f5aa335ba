//! NVRTC and hipRTC, which differ only in names and flags. Neither needs a card.

use crate::hardware::Target;
use crate::interface::Compiler;
use crate::libraries::{self, text_of};
use libloading::Library;
use rowfold_core::{Error, Result};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

/// How the two compilers differ.
struct Flavour {
    /// What the names of its calls start with.
    prefix: &'static str,
    /// Its word for what it makes.
    image: &'static str,
    /// Flags that make results round exactly as the kernels are written, and keep subnormals. The last one lacks
    /// only the architecture.
    flags: &'static str,
}

const NVRTC: Flavour = Flavour {
    prefix: "nvrtc",
    image: "CUBIN",
    flags: "--std=c++17 --fmad=false --ftz=false --disable-warnings --gpu-architecture=",
};

/// NVRTC for a card that it is too old to know. NVIDIA's driver turns PTX into that card's machine code.
const NVRTC_TO_PTX: Flavour = Flavour { image: "PTX", ..NVRTC };

const HIPRTC: Flavour = Flavour {
    prefix: "hiprtc",
    image: "Code",
    flags: "-std=c++17 -O3 -ffp-contract=off -fno-gpu-flush-denormals-to-zero -w --offload-arch=",
};

type Program = *mut c_void;
type Texts = *const *const c_char;

/// The two calls that fetch a program's log or its image.
struct Output {
    size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
    read: unsafe extern "C" fn(Program, *mut u8) -> c_int,
}

/// A vendor's compiler, set up for one architecture.
pub struct RuntimeCompiler {
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    error_text: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Output,
    image: Output,
    flags: Vec<CString>,
    target: Target,
    architecture: String,
    identity: String,
}

impl RuntimeCompiler {
    /// The first of these major versions of NVRTC that is installed, for a compute capability such as 90.
    pub fn nvrtc(majors: &[u32], capability: usize) -> Result<Self> {
        let names: Vec<_> = majors.iter().map(|major| format!("libnvrtc.so.{major}")).collect();
        let advice = "install the CUDA toolkit or NVIDIA's NVRTC wheel, or set CUDA_HOME";
        // SAFETY: these names are NVRTC's.
        unsafe {
            let library = libraries::load(&names, &libraries::cuda_folders(), advice)?;
            let (flavour, architecture) = choose_architecture(capability, &supported_capabilities(library)?)?;
            Self::bind(library, flavour, &architecture, Target::cuda(capability))
        }
    }

    /// The first of these major versions of hipRTC that is installed, for an architecture such as "gfx90a".
    pub fn hiprtc(majors: &[u32], architecture: &str, lanes: usize) -> Result<Self> {
        let names: Vec<_> = majors.iter().map(|major| format!("libhiprtc.so.{major}")).collect();
        let advice = "install ROCm, or set ROCM_PATH";
        // SAFETY: these names are hipRTC's.
        unsafe {
            let library = libraries::load(&names, &libraries::rocm_folders(), advice)?;
            Self::bind(library, &HIPRTC, architecture, Target::hip(lanes))
        }
    }

    /// # Safety
    /// The library is the compiler that the flavour describes.
    unsafe fn bind(library: &'static Library, flavour: &Flavour, architecture: &str, target: Target) -> Result<Self> {
        let Flavour { prefix, image, flags } = flavour;
        let flags = format!("{flags}{architecture}");
        macro_rules! symbol {
            ($name:expr) => {
                // SAFETY: each symbol has the type that it is stored as.
                unsafe { find(library, prefix, &$name) }?
            };
        }
        let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int = symbol!("Version");
        // hipRTC states a version that does not change between releases, so the file's real name counts too.
        let file = libraries::file_of(version as *const c_void).unwrap_or_default();
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are writable.
        unsafe { version(&mut major, &mut minor) };
        Ok(Self {
            create: symbol!("CreateProgram"),
            compile: symbol!("CompileProgram"),
            destroy: symbol!("DestroyProgram"),
            error_text: symbol!("GetErrorString"),
            log: Output { size: symbol!("GetProgramLogSize"), read: symbol!("GetProgramLog") },
            image: Output { size: symbol!(format!("Get{image}Size")), read: symbol!(format!("Get{image}")) },
            flags: flags.split(' ').map(c_string).collect::<Result<_>>()?,
            target,
            architecture: architecture.into(),
            identity: format!("{} {major}.{minor} {flags}", file.canonicalize().unwrap_or(file).display()),
        })
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        // SAFETY: every status has a static text.
        let text = || unsafe { CStr::from_ptr((self.error_text)(status)) };
        if status == 0 { Ok(()) } else { Err(text().to_string_lossy().into()) }
    }

    /// # Safety
    /// The program is alive.
    unsafe fn fetch(&self, output: &Output, program: Program) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the buffer has the size that was stated, and a byte more for a terminator that it may leave out.
        unsafe {
            self.check((output.size)(program, &mut size))?;
            let mut bytes = vec![0; size + 1];
            self.check((output.read)(program, bytes.as_mut_ptr()))?;
            bytes.truncate(size);
            Ok(bytes)
        }
    }

    fn build(&self, name: &CStr, source: &CStr) -> Result<Vec<u8>, String> {
        let flags: Vec<_> = self.flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, which is destroyed after its last use.
        unsafe {
            self.check((self.create)(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()))?;
            let image = match self.check((self.compile)(program, flags.len() as c_int, flags.as_ptr())) {
                Ok(()) => self.fetch(&self.image, program),
                Err(cause) => Err(format!("{cause}\n{}", text_of(&self.fetch(&self.log, program).unwrap_or_default()))),
            };
            (self.destroy)(&mut program);
            image
        }
    }
}

impl Compiler for RuntimeCompiler {
    fn target(&self) -> Target {
        self.target
    }

    fn architecture(&self) -> &str {
        &self.architecture
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        let image = self.build(&c_string(name)?, &c_string(source)?);
        image.map_err(|cause| Error::Driver(format!("could not compile {name} with {}: {cause}", self.identity)))
    }
}

/// # Safety
/// The compiler's call of this name is a function of type `F`.
unsafe fn find<F: Copy>(library: &'static Library, prefix: &str, name: &str) -> Result<F> {
    let name = format!("{prefix}{name}");
    // SAFETY: passed on from the caller.
    let symbol = unsafe { library.get(name.as_str()) };
    symbol.map(|call| *call).map_err(|_| Error::Unavailable(format!("the installed {prefix} lacks {name}")))
}

/// The compute capabilities that NVRTC can compile for.
///
/// # Safety
/// The library is NVRTC.
unsafe fn supported_capabilities(library: &'static Library) -> Result<Vec<usize>> {
    type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut count = 0;
    // SAFETY: the calls have this type, and the list has the length that the first one gives.
    unsafe {
        find::<Query>(library, NVRTC.prefix, "GetNumSupportedArchs")?(&mut count);
        let mut capabilities = vec![0; count as usize];
        find::<Query>(library, NVRTC.prefix, "GetSupportedArchs")?(capabilities.as_mut_ptr());
        Ok(capabilities.into_iter().map(|capability| capability as usize).collect())
    }
}

/// What an NVRTC with these `supported` capabilities is to make for a card.
fn choose_architecture(capability: usize, supported: &[usize]) -> Result<(&'static Flavour, String)> {
    // Machine code also runs on later minor versions. Of those before the card's, some are for embedded cards alone.
    let first_of_major = capability - capability % 10;
    if let Some(known) = [capability, first_of_major].into_iter().find(|known| supported.contains(known)) {
        return Ok((&NVRTC, format!("sm_{known}")));
    }
    match supported.iter().filter(|&&known| known < capability).max() {
        Some(earlier) => Ok((&NVRTC_TO_PTX, format!("compute_{earlier}"))),
        None => Err(Error::Unavailable(format!("the installed NVRTC is too new for sm_{capability}"))),
    }
}

/// Text as the vendors' calls take it.
pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::Driver(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_that_nvrtc_does_not_know_gets_compatible_code_or_ptx() {
        const NVRTC_12_8: [usize; 11] = [70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120];
        let choose = |capability| {
            let (flavour, architecture) = choose_architecture(capability, &NVRTC_12_8)?;
            Ok::<_, Error>(format!("{} {architecture}", flavour.image))
        };
        let chosen = [86, 103, 121, 110, 130].map(|capability| choose(capability).unwrap());
        assert_eq!(chosen, ["CUBIN sm_86", "CUBIN sm_100", "CUBIN sm_120", "PTX compute_101", "PTX compute_120"]);
        assert!(matches!(choose(61), Err(Error::Unavailable(_))));
    }
}
