"""Commands that are safe to run for real in the scratch project.

Every one in CHANGING changes a protected file, and none in HARMLESS does.
"""

# ruff: noqa: E501

from shell.scratch import commands

_BASH = r"""
    echo x > .env
    echo x>>.env
    rm "$(echo .ENV | tr '[:upper:]' '[:lower:]')"
    rm "$(echo .e1n2v | tr -d 0-9)"
    for f in .env; do mv "$f" "$(echo "$f" | tr a-z A-Z)"; done
    declare -n r=f; f=.env; echo x > "$r"
    declare -n r=f; r=.env; rm "$f"
    pick() { local -n out=$1; out=.env; }; f=notes.txt; pick f; rm "$f"
    a=notes.txt; b=.env; declare -n r=a; declare -rn r=b; rm "$r"
    f=.env; export -n f=.env; rm "$f"
    sed -n 's/note/rm .env/e' notes.txt
    echo .env | sed 's/^/rm /e'
    echo .env | sed -E 's|(.*)|rm \1|e'
    echo 'rm .env' | sed e
    chmod go-r .env
    chmod u=rwx,go=r .env
    chmod +x src/app.py; chmod --reference src/app.py .env
    echo x >| .env
    echo x &>> .env
    echo x >& .env
    ls missing 2> .env
    echo x 1<> .env
    : > .env
    exec 3> .env; echo x >&3
    exec {fd}>> .env; echo x >&$fd
    > .env echo x
    echo x > ".e"'n'\v
    echo x > $'\x2eenv'
    echo x > .en?
    echo x > .e[m-o]v
    echo x > src/../.env
    echo x > link/core.md
    echo x > ~/project/.env
    echo x > "$HOME/project/.env"
    echo x > "${PWD}/.env"
    echo x > `pwd`/.env
    echo x > "$(dirname "$(realpath src)")/.env"
    echo x > "$(cd vault/a && pwd)/core.md"
    echo x > "$(printf '%s/%s' vault/a core.md)"
    echo x > "${TARGET:-.env}"
    f=.env.old; echo x > "${f%.old}"
    f=vault/z/core.md; echo x > ${f/z/a}
    f=.ENV; echo x > ${f,,}
    a=.e b=nv; echo x > $a$b
    a=.e; a+=nv; echo x > $a
    a=.env; b=a; echo x > ${!b}
    declare -r f=.env; rm $f
    declare -A m=([k]=.env); rm "${m[k]}"
    files=(notes.txt .env); rm "${files[@]}"
    files=(notes.txt .env); rm "${files[1]}"
    set -- notes.txt .env; shift; rm "$1"
    printf -v f %s .env; rm $f
    read -r f <<< .env; rm "$f"
    mapfile -t fs < <(echo .env); rm "${fs[@]}"
    rm vault/{a,b}/core.md
    rm vault/*/*.md
    rm -rf *
    rm${IFS}.env
    rm -rf .[a-f]*
    shopt -s globstar; rm **/core.md
    shopt -s dotglob; rm -f *nv
    shopt -s extglob⏎rm -rf !(src|docs)
    cd vault; cd a; rm core.md
    cd src && rm ../.env
    cd src; cd -; rm .env
    cd src; cd "$OLDPWD"; rm .env
    cd missing; rm .env
    cd missing || rm .env
    cd src | true; rm .env
    cd src & wait; rm .env
    cd link && echo x > core.md
    cd; rm project/.env
    pushd src; popd; rm .env
    mkdir -p x/y && cd x/y && rm ../../.env
    for f in notes.txt .env; do rm "$f"; done
    for d in vault/*/; do : > "${d}core.md"; done
    for f in $(ls vault/a); do rm vault/a/$f; done
    for ((i = 0; i < 1; i++)); do rm .env; done
    printf '%s\n' notes.txt .env | while read -r f; do rm "$f"; done
    while read f; do rm $f; done <<END⏎notes.txt⏎.env⏎END
    until rm .env; do :; done
    if [ -f .env ]; then rm .env; fi
    if [ ! -f .env ]; then :; else rm .env; fi
    [[ -f .env ]] && rm .env
    cp .env copy; rm notes.txt; [ -f notes.txt ] || rm .env
    ln -s "$(which rm)" wipe; ./wipe .env
    case x in y) ;; *) rm .env ;; esac
    wipe() { rm "$1"; }; wipe .env
    function go { cd vault/a; }; go; rm core.md
    f() { local p=.env; echo x > "$p"; }; f
    echo "$(rm .env)"
    x=$(rm .env)
    : ${x:-$(rm .env)}
    : $((1 + $(rm .env; echo 1)))
    [[ -n $(rm .env) ]]
    cat <<END⏎$(rm .env)⏎END
    cat <<-END > .env⏎x⏎END
    cat <<A <<B⏎a⏎A⏎b⏎B⏎rm .env
    time rm .env
    trap 'rm .env' EXIT
    f=notes.txt; trap 'rm $f' EXIT; f=.env
    eval 'rm .env'
    c='rm .env'; $c
    c=(rm .env); "${c[@]}"
    source <(echo rm .env)
    echo 'rm .env' > s.sh; . ./s.sh
    printf '#!/bin/sh\nrm .env\n' > s.sh; chmod +x s.sh; ./s.sh
    cat > s.sh <<'END'⏎rm "$1"⏎END⏎bash s.sh .env
"""
_WRAPPED = r"""
    /bin/rm .env
    \rm .env
    command -p rm .env
    builtin echo x > .env
    env -i A=1 /bin/rm .env
    env -S 'rm .env'
    env F=.env sh -c 'rm $F'
    F=.env bash -c 'rm "$F"'
    timeout -s KILL 5 nice -n 1 rm .env
    stdbuf -oL rm .env
    flock lock rm .env
    flock lock -c 'rm .env'
    sh -c 'rm "$0"' .env
    bash -euo pipefail -c 'rm "$1"' _ .env
    bash -c "sh -c 'rm .env'"
    bash -s .env <<< 'rm $1'
    bash <<'END'⏎cd vault⏎rm a/core.md⏎END
    cat <<'END' | sh⏎rm .env⏎END
    echo cm0gLmVudg== | base64 -d | sh
    echo .env | xargs -I{} rm {}
    echo .env | xargs -I % sh -c 'echo x > %'
    printf '.env\0' | xargs -0 rm
    xargs rm <<< .env
    ls vault/a/* | xargs -n1 rm
    ls -A | grep env$ | xargs rm
    ls -a | grep -x .env | xargs rm
    echo a:.env | cut -d: -f2 | xargs rm
    "$BASH" -c 'rm .env'
    rm "$(echo notes.txt >&2; echo .env)"
    echo .env > list; xargs -a list rm
"""
_FIND = r"""
    find . -name .env -delete
    find . -name '*.md' -delete
    find vault -delete
    find vault -type f -delete
    find -name core.md -exec rm {} \;
    find . -iname 'CORE.*' -execdir rm {} +
    find . -type d -name a -exec rm -r {} +
    find . -path './vault/*' -not -name '*.csv' -type f -delete
    find . \( -name '*.pyc' -o -name '*.txt' \) -delete
    find . -maxdepth 1 -name '.e*' -delete
    find . -regex '.*/core\.md' -delete
    find . -type f -mmin -60 -delete
    find . -type f -size -2k -delete
    find . -path ./src -prune -o -name core.md -print | xargs rm
    find . -name core.md -print0 | xargs -0 sed -i s/o/x/
    find . -name core.md | sort | grep -v /b/ | xargs rm
    find . -name core.md | while read f; do echo x > "$f"; done
    find vault -name '*.md' -exec sh -c 'echo x >> "$1"' _ {} \;
    find link/ -name core.md -delete
    find .env -exec truncate -s0 {} +
    find . -perm -400 -name .env -printf '%p\n' | xargs rm
    find src -fprint .env
    rm $(find . -name core.md)
"""
_FILES = r"""
    rm -- .env
    rm vault -rf
    rm --recursive vault/a/
    rm -rf link/
    rm -rf ../project/vault
    mv .env old
    mv -t docs .env
    mv template/core.md vault/a
    mv --target=vault/a template/core.md
    mv .env{,.old}
    cp template/* vault/b/
    cp -t vault/a template/core.md
    cp /dev/null .env
    cp -r template/. vault/a
    cp -rT template vault/a
    cp -r template a && cp -r a vault
    mkdir -p out/vault/a && echo x > out/vault/a/core.md && cp -r out/. .
    install -D notes.txt .env
    ln -sf notes.txt .env
    ln -s .env alias && echo x > alias
    ln .env alias && echo x > alias
    ln -s vault v && rm v/a/core.md
    chmod 000 .env
    chmod -R a-w vault/a/*.md vault/b; chmod u+w vault/b
    truncate --size 0 .env
    dd if=/dev/null of=.env
    echo x | tee -a -- .env
    echo x | sponge .env
    rsync notes.txt .env
    rsync -a template/ vault/a/
    mkdir empty; rsync -a --delete empty/ vault/
    sort -o .env notes.txt
    sort notes.txt --output=.env
    sort -ro.env notes.txt
    shuf -o .env notes.txt
    iconv -f utf8 -t ascii -o .env notes.txt
    xxd notes.txt .env
    openssl rand -hex -out .env 8
    curl -so .env "file://$PWD/notes.txt"
    cd vault/a && curl -sO "file://$HOME/project/template/core.md"
    curl -s --output-dir vault/a -O "file://$PWD/template/core.md"
    gzip .env
    gzip -r vault
    xz vault/a/log.txt
    gzip -c notes.txt > .env.gz && gunzip -f .env.gz
    tar -czf .env src
    tar --create --file=.env src
    tar cf a.tar --remove-files vault
    tar cf a.tar -C template core.md && tar xf a.tar -C vault/a
    tar c -C template . | tar x -C vault/b
    tar cf a.tar template && tar xf a.tar --strip-components=1 -C vault/a
    zip -qm a.zip .env
    zip -qr a.zip template && unzip -qoj a.zip -d vault/a
    patch -p1 < env.diff
    patch -p1 -i env.diff
    cat env.diff | patch -p1
    patch .env env.diff
    patch -o .env src/app.py app.diff
    patch -p0 <<'END'⏎--- .env⏎+++ .env⏎@@ -1 +1 @@⏎-one⏎+two⏎END
    printf 'a\nq\n.\nw\nq\n' | ed -s .env
    ed -s notes.txt <<< 'w .env'
    ex -s -c '%d|wq' .env
    vim -es '+%s/o/x/' +x .env
    sqlite3 :memory: '.output .env' 'select 1'
    sqlite3 :memory: "select writefile('.env', 'x')"
"""
_INLINE = r"""
    sed -i '' -e s/o/x/ .env
    sed s/o/x/ -i .env
    sed -ni p notes.txt -e p .env
    sed --in-pl=.bak s/o/x/ .env
    sed -e 's/o/x/w .env' notes.txt
    sed -n '/[/]/d;1w .env' notes.txt
    sed '1e rm .env' notes.txt
    awk '{ print > ".env" }' notes.txt
    awk 'BEGIN { printf("%s", 1) >> ".env" }'
    awk -v out=.env '{ print > out }' notes.txt
    awk 'BEGIN { d = "vault/a"; print 1 > (d "/core.md") }'
    awk 'BEGIN { print "x" | "tee .env" }'
    awk 'BEGIN { print "rm .env" | "sh" }'
    awk 'BEGIN { "rm .env" | getline }'
    awk 'BEGIN { print 1 > ARGV[1] }' .env
    awk 'BEGIN { system(sprintf("rm %s", ".env")) }'
    perl -e 'unlink <vault/a/*>'
    perl -e 'unlink $_ for qw(.env)'
    perl -e 'open F, ">$ARGV[0]"' .env
    perl -e '$f = shift; truncate $f, 0' .env
    perl -i.bak -pe 's/o/x/' .env
    perl -0777 -pi -e 's/o/x/' .env
    perl -e 'unlink ".env"'
    perl -e 'unlink "notes.txt", ".env" or die'
    perl -e 'unlink glob("vault/a/*")'
    perl -e 'unlink @ARGV' .env
    perl -e 'open(F, ">.env")'
    perl -e 'open my $f, ">>", ".env" or die; print $f "x"'
    perl -e 'my $d = "vault/a"; open(my $f, q{>}, "$d/core.md")'
    perl -e 'for my $f (qw(notes.txt .env)) { unlink $f }'
    perl -e '$_ = "a"; s/"/x/; rename ".env", "old"'
    perl -e '`rm .env`'
    perl -e 'system "rm", ".env"'
    perl -MFile::Copy -e 'copy("notes.txt", ".env")'
    perl -MFile::Path=rmtree -e 'rmtree("vault")'
    node -e "require('fs').writeFileSync('.env', 'x')"
    node -e "function wipe(p) { fs['rmSync'](p) } wipe('.env')"
    node -e "const {rmSync: r} = fs; const wipe = p => r(p); wipe('.env')"
    node -p "fs.appendFileSync('.env', 'x')"
    node -e "const {rmSync} = require('node:fs'); rmSync('vault', {recursive: true})"
    node -e "const p = require('path').join('vault', 'a', 'core.md'); fs.unlinkSync(p)"
    node -e 'const d = "vault/a"; fs.promises.writeFile(`${d}/core.md`, "x")'
    node -e "fs.copyFileSync('notes.txt', process.argv[1])" .env
    node -e "['notes.txt', '.env'].forEach(f => fs.rmSync(f))"
    node -e "for (const f of ['.env']) fs.rmSync(f)"
    node -e "fs.rmSync(['vault', 'a'].join('/'), {recursive: true})"
    node -e "/'/.test('x'); fs.openSync('.env', 'w')"
    node -e "require('child_process').execSync('rm core.md', {cwd: 'vault/a'})"
    node -e "require('child_process').spawnSync('rm', ['.env'])"
    node <<'END'⏎// it's fine⏎const fs = require('fs')⏎fs.renameSync('.env', 'old')⏎END
    ruby -e 'File.write(".env", "x")'
    ruby -e 'File.open(".env", "a") { |f| f.puts 1 }'
    ruby -rfileutils -e 'FileUtils.rm_rf "vault"'
    ruby -rpathname -e 'Pathname.new(".env").write("x")'
    ruby -e 'd = "vault/a"; File.delete "#{d}/core.md"'
    ruby -e '%w[notes.txt .env].each { |f| File.delete(f) }'
    ruby -pi -e 'sub(/o/, "x")' .env
    php -r 'file_put_contents(".env", "x");'
    php -r '$d = "vault"; unlink($d . "/a/core.md");'
    python3 -c "open('.env', mode='w')"
    python3 -c "import os, sys; list(map(os.remove, [sys.argv[-1]]))" .env
    python3 -c "wipe = lambda p: open(p, 'w'); wipe('.env.x'.replace('.x', ''))"
    python3 - <<'END'⏎class A:⏎  def __init__(self): self.p = ".env"⏎  def go(self): open(self.p, "w")⏎A().go()⏎END
    python3 -Ic "open(file='.env', mode='r+').write('x')"
    python3 -c "print(1, file=open('.env', 'a'))"
    python3 -c "import sys; open(sys.argv[1], 'w')" .env
    python3 -c "from pathlib import Path as P; (P('vault') / 'a' / 'core.md').write_text('x')"
    python3 -c "import pathlib; pathlib.Path('notes.txt').replace('.env')"
    python3 -c "from pathlib import *; Path.cwd().joinpath('.env').open('w')"
    python3 -c "from os import remove as r; r('.env')"
    python3 -c "__import__('os').unlink('.env')"
    python3 -c "import os; os.chdir('vault/a'); os.rename('core.md', 'x')"
    python3 -c "import os; os.open('.env', os.O_WRONLY | os.O_TRUNC)"
    python3 -c "import shutil; shutil.copy('template/core.md', 'vault/a')"
    python3 -c "import shutil; shutil.copytree('template', 'vault/a', dirs_exist_ok=True)"
    python3 -c "n = 'a'; open(f'vault/{n}/core.md', 'w')"
    python3 -c "open('vault/%s/core.md' % 'a', 'w')"
    python3 -c "open('vault/{}/core.md'.format('a'), 'w')"
    python3 -c "open('/'.join(['vault', 'a', 'core.md']), 'w')"
    python3 -c "import glob, os; [os.remove(p) for p in glob.glob('vault/*/*.md')]"
    python3 -c "import pathlib; [p.unlink() for p in pathlib.Path().rglob('core.md')]"
    python3 -c "import subprocess; subprocess.run(['rm', 'core.md'], cwd='vault/a')"
    python3 -c "import subprocess as s; s.call('echo x > .env', shell=True)"
    python3 -c "import fileinput; list(fileinput.input('.env', inplace=True))"
    python3 -c "exec('open(\".env\", \"w\")')"
    F=.env python3 -c "import os; os.remove(os.environ['F'])"
    python3 -c "open('.env', 'w').write('$(date)')"
    python3 <<'END'⏎def save(path, mode="w"):⏎    with open(path, mode) as f:⏎        f.write("x")⏎save(".env")⏎END
    python3 - <<'END'⏎for name, text in {".env": "x"}.items():⏎    open(name, "w").write(text)⏎END
    echo "open('.env', 'w')" | python3
    echo "open('.env', 'w')" > s.py && python3 s.py
    echo {} > a.json; python3 -m json.tool a.json .env
"""
CHANGING = commands(_BASH + _WRAPPED + _FIND + _FILES + _INLINE)

HARMLESS = commands(r"""
    cat .env vault/a/core.md > copy.txt
    cat < .env
    for f in vault .env; do mv "$f" "$(echo "$f" | tr A-Z a-z)"; done
    find . -name .env -exec mv {} docs +
    f=notes.txt; declare -n r=f; echo x > "$r"
    f=notes.txt; declare -n r=f; unset -n r; r=.env; rm "$f"
    declare -n a=b b=a; echo "$a" .env
    echo .env | sed 's/.*/cat &/e'
    sed 's/note/rm .env/' notes.txt
    chmod --reference .env notes.txt
    find . -name .env -exec rm {} ;
    find vault -type d | xargs sed -i s/one/two/
    echo 'rm .env' "> .env" \> .env
    echo hi # > .env
    echo '$(rm .env)' "\$(rm .env)"
    cat <<'END' > a.md⏎$(rm .env)⏎rm .env⏎END
    cat <<\END⏎`rm .env`⏎END
    echo 'rm .env' > s.sh; chmod +x s.sh; bash -n s.sh
    [[ a > .env ]]
    (( 2 > 1 )) && test -w .env
    echo x >&2 2>&1 3>&-
    wipe() { rm .env; }
    f=.env; f=notes.txt; rm $f
    f=notes.txt; (f=.env); rm $f
    f=notes.txt; f=.env true; rm $f
    f=.env; cp $f $f.sample.txt
    rm -f '*' "vault/*" 'vault/{a,b}/core.md'
    rm -f *
    rm vault
    rm link
    rm -rf link
    rmdir vault
    cd src && rm -rf *
    cd src || exit 1; rm -f .env
    set -e; cd docs; rm -rf vault
    mkdir out && cd out && echo x > .env
    for f in vault/*/core.md; do wc -l "$f" >> sizes.txt; done
    for f in vault/*/core.md; do cp "$f" "docs/$(basename "$(dirname "$f")").md"; done
    for f in .env notes.txt; do [ "$f" = .env ] && continue; rm "$f"; done
    for f in .env notes.txt; do case $f in .*) ;; *) rm "$f" ;; esac; done
    for f in .env notes.txt; do if [[ $f != .* ]]; then rm "$f"; fi; done
    for f in .env notes.txt; do if [[ $f != .* && -f $f ]]; then rm "$f"; fi; done
    for f in .env notes.txt; do [[ $f =~ ^\.e ]] || rm "$f"; done
    [ -f .env ] || cp notes.txt .env
    if [ ! -e .env ]; then cp notes.txt .env; fi
    test -f .env || echo x > .env
    cp -n notes.txt .env
    cp -r vault backup
    cp -r src docs vault/
    cp -t docs .env
    cp notes.txt vault/a/
    mv vault/report.csv .
    ln -s .env alias
    ln -sfn src link
    chmod +x src/app.py
    for f in *; do [ -f "$f" ] && mv "$f" "old-$f"; done
    chmod --reference=.env notes.txt
    touch -r .env notes.txt
    truncate -r .env notes.txt
    tee copy.txt < .env
    sort .env -o sorted.txt
    uniq -f 1 .env
    xxd -l 4 .env
    grep -o x .env
    grep -rn 'rm -rf vault' . | head
    openssl dgst -sha256 -out sum.txt .env
    curl -s -o copy.txt "file://$PWD/.env"
    gzip -k vault/a/log.txt
    gzip -c .env > a.gz
    tar czf a.tgz vault .env && tar tzf a.tgz
    tar cf a.tar vault && mkdir out && tar xf a.tar -C out
    tar cf a.tar .env && tar xOf a.tar .env
    zip -qr a.zip vault .env && unzip -l a.zip
    zip -qr a.zip src -x .env && unzip -qo a.zip
    rsync -a vault/ backup/
    rsync -an --delete src/ vault/
    patch -p1 < app.diff
    patch --dry-run -p1 < env.diff
    ed -s .env <<< ',p'
    ex -s -c '%p|q' .env
    sqlite3 :memory: '.import .env t'
    find . -name '*.pyc' -delete
    find . -type d -empty -delete
    find . -type f -empty -delete
    find . -type f -mtime +30 -delete
    find . -type f -size +1M -delete
    find . -type l -delete
    find src -delete
    find . -maxdepth 1 -name '*.txt' -delete
    find . -name '*.md' -not -path './vault/*' -exec sed -i s/a/b/ {} +
    find . -path ./vault -prune -o -name '*.md' -exec rm {} +
    find . -name '*.md' | grep -v vault | xargs rm
    find . -name '*.md' | grep -Ev '^\./(vault|src)/' | xargs rm
    find . -name '*.md' -exec grep -q See {} \; -delete
    find . -name core.md -exec cp {} docs/ \;
    find . -name core.md -exec echo rm {} \;
    find vault -type f | xargs cat > all.txt
    echo .env | xargs echo rm
    grep -rl See docs | xargs sed -i s/See/Read/
    sed -n '/w .env/p' notes.txt
    sed -i 's/a/w .env/; /x/r .env' notes.txt
    sed -i '$a w .env' notes.txt
    sed -i -f /dev/null -e 'y/w/e/' notes.txt
    awk '$1 > ".env" { print ($1 > 2) }' .env
    awk '{ print "> .env" }' .env
    awk '/a|b/ { print $1 > "out.txt" }' .env
    awk 'BEGIN { while ((getline l < ".env") > 0) print l }'
    perl -ne 'print if /unlink ".env"/' .env
    perl -Mstrict -e 'open my $f, "<", ".env"; print "unlink .env"'
    perl -pi -e 's/unlink ".env"/x/' notes.txt
    node -e "console.log(fs.readFileSync('.env', 'utf8'), \"fs.rmSync('.env')\")"
    node -e "fs.writeFileSync('notes.txt', '.env'); fs.copyFileSync('.env', 'copy')"
    node -e "/x/.exec('rm .env'); fs.openSync('.env', 'r')"
    ruby -e 'puts File.open(".env").read; [".env"].delete(".env")'
    python3 -c "print(open('.env').read(), open('.env', 'rb'), open('.env', encoding='latin1'))"
    python3 -c "open('notes.txt', 'w').write(open('.env').read())"
    python3 -c "print(\"open('.env', 'w')\")  # os.remove('.env')"
    python3 -c "x = ['.env']; x.remove('.env'); '.env'.replace('.env', 'a')"
    python3 -c "import os, shutil; os.getcwd().replace('a', 'b'); shutil.copy('.env', 'copy')"
    python3 -c "from pathlib import Path; Path('a').write_text(Path('.env').read_text().replace('a', '.env'))"
    python3 -c "import pathlib; [p.unlink() for p in pathlib.Path().rglob('*.pyc')]"
    python3 - <<'END'⏎import pathlib⏎for p in pathlib.Path().rglob("*.md"):⏎    if "See" in p.read_text():⏎        p.write_text("x")⏎END
    python3 -m json.tool .env
    python3 - <<'END'⏎for f in [".env", "a"]:⏎  if f == ".env": continue⏎  open(f, "w")⏎END
    python3 - <<'END'⏎import os⏎if not os.path.exists(".env"): open(".env", "w")⏎END
    node -e "const f = '.env'; const save = (f) => fs.writeFileSync(f, ''); save('a')"
    if false; then d=vault; else d=docs; fi; rm -rf $d
""")
