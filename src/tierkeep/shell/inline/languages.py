"""The library calls of JavaScript, Perl, PHP and Ruby that change files or start programs.

A name with a dot needs that receiver. A bare name counts on any receiver.
"""

from __future__ import annotations

from tierkeep.shell.inline import lexer
from tierkeep.shell.inline.operations import operations


class Language:
    __slots__ = ("bare_calls", "concatenation", "markers", "operations", "syntax")

    def __init__(
        self,
        syntax: lexer.LexerRules,
        operations: dict[str, str],
        *,
        concatenation: str,
        markers: str,  # what starts an interpolation
        bare_calls: bool = False,  # a call needs no parentheses
    ) -> None:
        self.syntax = syntax
        self.operations = operations
        self.concatenation = concatenation
        self.markers = markers
        self.bare_calls = bare_calls


def _on(receivers: str, names: str) -> str:
    return "".join(f" {owner}.{name}" for owner in receivers.split() for name in names.split())


JAVASCRIPT = Language(
    lexer.JAVASCRIPT,
    operations(
        write="""
            appendFile chmod chown createWriteStream outputFile outputJson truncate writeFile
            writeJson writeTextFile Bun.write
        """,
        open="open",
        remove="unlink",
        erase="emptyDir rimraf rm rmdir" + _on("Deno fs fse", "remove"),
        copy="copyFile",
        copytree="cp" + _on("fs fse", "copy"),
        rename="rename" + _on("fs fse", "move"),
        link="link",
        symlink="symlink",
        mkdir="mkdir",
        chdir="chdir",
        shell="exec execaCommand",
        spawn="execa execFile spawn Deno.Command",
        join="path.join posix.join resolve",
        same="normalize String",
        cwd="cwd",
        glob="glob",
    ),
    concatenation="+",
    markers="${",
)
PERL = Language(
    lexer.PERL,
    operations(
        write="append_file truncate write_binary write_file write_text",
        write_all="chmod chown utime",
        perl_open="open",
        sysopen="sysopen",
        remove="unlink",
        erase="remove_tree rmtree",
        copy="copy cp",
        move="move mv",
        rename="rename",
        link="link",
        symlink="symlink",
        mkdir="make_path mkdir",
        chdir="chdir",
        system="exec readpipe system",
        join="catdir catfile",
        cwd="cwd getcwd",
        glob="glob",
    ),
    concatenation=".",
    markers="$",
    bare_calls=True,
)
PHP = Language(
    lexer.PHP,
    operations(
        write="chmod file_put_contents touch",
        open="fopen",
        remove="unlink",
        copy="copy",
        rename="rename",
        link="link",
        symlink="symlink",
        mkdir="mkdir",
        chdir="chdir",
        shell="exec passthru popen proc_open shell_exec system",
        cwd="getcwd",
        glob="glob",
    ),
    concatenation=".",
    markers="$",
)
RUBY = Language(
    lexer.RUBY,
    operations(
        write=_on("File IO", "binwrite truncate write") + " FileUtils.touch",
        write_all=_on("File FileUtils", "chmod chown"),
        open="open File.new",
        remove=_on("File", "delete unlink") + _on("FileUtils", "remove remove_file rm rm_f"),
        erase="remove_dir remove_entry remove_entry_secure rm_r rm_rf rmtree",
        copy=_on("FileUtils", "copy copy_file cp install") + " IO.copy_stream",
        copyinto="cp_r",
        move=_on("FileUtils", "move mv"),
        rename="File.rename",
        link="File.link FileUtils.ln",
        symlink="File.symlink ln_s ln_sf",
        mkdir="mkdir mkdir_p",
        chdir="chdir FileUtils.cd",
        system="capture2 capture2e capture3 exec popen popen3 spawn system",
        join="File.join",
        same="expand_path Pathname Pathname.new",
        cwd="getwd pwd",
        glob="glob",
    ),
    concatenation="+",
    markers="#{",
    bare_calls=True,
)
