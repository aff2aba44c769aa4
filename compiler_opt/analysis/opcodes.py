"""Counting the instructions in IR, as the installed LLVM prints it."""

import collections
import re

TOTAL = "instructions (of all types)"
BLOCKS = "basic blocks"
FUNCTIONS = "non-external functions"
MEMORY = "memory instructions"

_NAMES = """
    Ret Br Switch IndirectBr Invoke Resume Unreachable CleanupRet CatchRet CatchSwitch CallBr FNeg
    Add FAdd Sub FSub Mul FMul UDiv SDiv FDiv URem SRem FRem Shl LShr AShr And Or Xor Alloca Load
    Store GetElementPtr Fence Trunc ZExt SExt FPToUI FPToSI UIToFP SIToFP FPTrunc FPExt PtrToInt
    PtrToAddr IntToPtr BitCast AddrSpaceCast CleanupPad CatchPad ICmp FCmp PHI Call Select
    ExtractElement InsertElement ShuffleVector ExtractValue InsertValue LandingPad Freeze AtomicRMW
""".split()
_BY_KEYWORD = {name.lower(): name for name in _NAMES} | {
    "cmpxchg": "AtomicCmpXchg",
    "va_arg": "VAArg",
}
_TERMINATORS = _NAMES[: _NAMES.index("FNeg")]
_MEMORY = ("Alloca", "Load", "Store", "GetElementPtr", "Call", "Invoke")

# Only an instruction's first line is indented by two; what follows it and debug records, by more.
_INSTRUCTION = re.compile(
    r'^  (?:%(?:"[^"]*"|[-\w$.]+) = )?(?:(?:must|no)?tail )?(?!uselistorder|call void @llvm\.dbg\.)'
    r"([a-z_]+)\b",
    re.MULTILINE,
)
_KERNEL_BODY = "__clang_ocl_kern_imp_"


def _without_kernel_twins(text: str) -> str:
    """From LLVM 21, clang emits an OpenCL kernel as a body and a stub, which may be a copy."""
    for name in re.findall(rf"^define [^@]*@{_KERNEL_BODY}(\w+)\(", text, re.MULTILINE):
        text = re.sub(rf"(?ms)^define [^@]*@{name}\(.*?^}}", "", text)
    return text


def count(text: str) -> dict[str, int]:
    """Returns totals over the functions that `text` defines, without the zero ones."""
    text = _without_kernel_twins(text)
    opcodes = collections.Counter(_BY_KEYWORD.get(w, w) for w in _INSTRUCTION.findall(text))
    counts = {f"{name} insts": number for name, number in sorted(opcodes.items())}
    counts[BLOCKS] = sum(opcodes[name] for name in _TERMINATORS)
    counts[FUNCTIONS] = len(re.findall(r"^define ", text, re.MULTILINE))
    counts[TOTAL] = opcodes.total()
    counts[MEMORY] = sum(opcodes[name] for name in _MEMORY)
    return {key: number for key, number in counts.items() if number}
