version: str

class InputError(ValueError): ...

def run(
    command: str, keywords: list[tuple[str, list[bytes]]], /
) -> tuple[str, str, list[str], bool]: ...
