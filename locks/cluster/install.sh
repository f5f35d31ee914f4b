#!/bin/sh
# Written by `envgen lock`; do not edit.
# cluster: rocky-8, x86_64, glibc 2.28, A100 (sm_80), driver 580.95, Python 3.12
# Usage: [CONDA_PROGRAM=...] sh install.sh [DIR]
[ "${lf:-}" = "$0" ] || ! grep -q "$(printf '\r')" "$0" || lf=$0 exec sh -c "$(tr -d '\r' <"$0")" "$0" "$@" # after a checkout with CRLF
set -eu

target=cluster
platform=linux-x86_64
glibc_min=2.28
glibc_below=''
l4t_min=''
l4t_max=''
device=cuda
driver_min=580
kernels='7.5 8.0 8.6 9.0 10.0 12.0'
compile_for=8.0
mirrors=''
python_version=3.12
cuda_override=''
packages='conda-forge linux-64/libgomp-16.2.0-he0feb66_7.conda 92a0bb350c7be6a4eedcb4e111c60aefd176018e6b1c009a6e025dbe9bbcd758 d904c7ddd95e026254b4b80808ee9e12
conda-forge linux-64/_openmp_mutex-4.5-20_gnu.conda 1dd3fffd892081df9726d7eb7e0dea6198962ba775bd88842135a4ddb4deb3c9 a9f577daf3de00bca7c3c76c0ecbd1de
conda-forge linux-64/libgcc-16.2.0-ha9f2e26_7.conda e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea 735629b400b70eeab21a2ba8f5b1c2ce
conda-forge linux-64/bzip2-1.0.8-hda65f42_10.conda 1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96 e675fabcf81499adc7edf58124fb1e01
conda-forge linux-64/libzlib-1.3.2-h25fd6f3_3.conda eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736 0de0122d9570a8ab637c6b73db268389
conda-forge linux-64/zstd-1.5.7-hb78ec9c_7.conda 47d682b9f6d6ec9eb1a6e6c3e75ea6273e899e78fb7fc59f81d39745009fbc60 aa459086047c0e5e27023ab19f8cb86a
conda-forge linux-64/ld_impl_linux-64-2.46.1-default_hbd61a6d_103.conda 901649b1edbe841fd4ee7e2d491a05184ed540eb01cdae506872f344babc1d28 2362c70e7e79827c32db35547d9c179b
conda-forge linux-64/libexpat-2.8.5-hd2095e1_0.conda 6de73033a7c5f712c9c5a54124e4581e025691029835e5bceaf10a333a7e7bc0 72cfd2b95b0540247220b42f58a148d7
conda-forge linux-64/libffi-3.7.0-h81df57d_1.conda c8c7583ef063bc3c430f1d48298e5ad24f796a35c22ed5b14183325825a61106 6525a0b06aa4fd390795f0740636a9dd
conda-forge linux-64/liblzma-5.8.3-hb03c661_1.conda 9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab 1390b7c5ac0b1d8e447bc5efa6d3c8c2
conda-forge linux-64/libnsl-2.0.1-hb9d3cd8_1.conda 927fe72b054277cde6cb82597d0fcf6baf127dcbce2e0a9d8925a68f1265eef5 d864d34357c3b65a4b731f78c0801dc4
conda-forge linux-64/libpython-3.12.15-ha57cdbe_2_cpython.conda 37017ac4a784c50f1fc73c7b0eb090c7f29f4541c9014c4b4e10daa275488fdd fe256863f652549334a81a8e49fdf097
conda-forge linux-64/libstdcxx-16.2.0-h934c35e_7.conda fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745 9b6707e0caca917fa6ea9ee473f37a5d
conda-forge linux-64/icu-78.3-py310h44b86e0_2.conda 9f07834f0c546ab14d885ce0366285f61f44e326c0edd1fc63b8294e113ae432 72a381cbad04f24b1c2a43ef707f45b4
conda-forge linux-64/libsqlite-3.54.1-h13e7031_0.conda 07b3c98282022f05781122d073f84e944bfb4299946e8457ece3ce6c384ff78e 8f15f0ec9b69344df5c3bb5cce1751a1
conda-forge linux-64/libuuid-2.42.4-hcfc3c73_0.conda f34b8d1de9a2bf62476d8608057d9b8a918d97444236dc53a47128f2fae79041 54a948337e66706380ff24d6b5fde63f
conda-forge linux-64/libxcrypt-4.4.38-h280c20c_0.conda f7e9292dd219a6435bbb1223da9586c3e70d66d169c5a92f08db3f2127df04e9 f7a7ff5a6ab331e037abd34f379a631d
conda-forge linux-64/ncurses-6.6-hdb14827_1.conda 5d46557214ed184381dafe835b7c94a474a1c3b307a08a250b1ea4779b44ffb3 ee6c0cd80a60961a1f48aa3e0b91f986
conda-forge noarch/ca-certificates-2026.10.18-hbd8a1cb_0.conda d65aa0c8990f34e1e86e6b505c8a149fea6cfbfcccef087a77c0bcb0b4fbe159 f9f6a9cf041f31438b034dac016e6429
conda-forge linux-64/openssl-3.6.5-h781a0a9_0.conda 9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c 5a51a2ea653f120240b1a9bf76e0aae9
conda-forge linux-64/readline-8.3-hd6e31c0_1.conda 01b3fe073a66e321970d09e04b388708f8cbdca5cdfbfcb7c9eeb470ad10383d 69c01c781e7c8190bbdaf79e3848c5ca
conda-forge linux-64/tk-8.6.13-noxft_h1df4ec4_4.conda a1a241d172c1ccab067ba245206dd048bc3c2d1b84504b53c9468e99adfc16a1 676a2f9b1c4fcf57b70aa5c65f6c60d0
conda-forge noarch/tzdata-2026c-h151e31d_0.conda b928c30ddcb0e3f544c6eade8352737e6e610e263276b90232db6a578ef899d8 fcb489df604d100968b737f2cb6076c6
conda-forge linux-64/python-3.12.15-h5f976f7_2_cpython.conda f8a38c33f627c68e35d02cc5a11eff25eadb853791ac40bf9cc569315d25bc54 13cef25ee4055b1fec19d35d20aadda2
conda-forge noarch/python_abi-3.12-9_cp312.conda ee9c2922e07afc85fc82d5fa82c9ac2c79da3be3283a5e17bf2f2ae38dbd02fb 4c32076993e6270825441d059ab5c18b
conda-forge noarch/cpython-3.12.15-py312hd8ed1ab_2.conda 69444bf2d39b7385194cf3481ed1910f39a5d0c86c8f6ca3884e761f6e6dedee 34ff082ed834c6a62f4b11f877820c1d
conda-forge noarch/python-gil-3.12.15-hd8ed1ab_2.conda 5369e1ec176100bb10ba6ec38cab261347ea470d95788e52e6008d1a7605165d deec3cfe011e962fe2eb872f2eae716c
conda-forge noarch/_python_abi3_support-1.0-hd8ed1ab_3.conda 2a7204314663eeda5dec482a956f0e2eaf289bd5b9953eaaaad0e81aa64638f2 3845f3d75991bae0fb90884662f4327c
conda-forge linux-64/alsa-lib-1.2.16.1-h7cc23a3_1.conda a35bddac04be093769e81814465a537961c6ed0f8d3cc23d6dce6ecdfaf71821 7094e0d8d14de0eff6d83f0d2f1f661e
conda-forge linux-64/aom-3.14.1-pl5321h57e6904_2.conda bcfe516fdebf4503ab10c7968ee880774ce1adee6e055738ca53c81745cfdd58 5fabcad67aa128f07f269066ee7fdde6
conda-forge linux-64/aws-c-common-1.0.3-hebe6cf0_0.conda 48e4b430ffcb6042fbdb1a9c1422f597aaa104d6f884746eabf6463b1f4893d9 cdb5797968bfe1737f1b71f525fc6518
conda-forge linux-64/aws-c-cal-1.0.0-hcf7459e_1.conda f56035cbb113894bb56101721bf1ac74ec8facf15ceb2ca6eedc991f11a7411f 2009b71b358163738f339c76640b512c
conda-forge linux-64/aws-c-compression-1.0.0-ha404f16_1.conda 486b614563ca593b1660e46c986e0e8f4fbafb08ce6c2b45acc8dc909aafe84e da0c7b86d5379eb44acfa084897e8b98
conda-forge linux-64/s2n-1.7.7-ha5dc4ae_0.conda 5b63ee4e79eaea5a1c379d8aaa51281549c4815208e04daa62777c5c288e4e01 4928f1e1964a6f38f0da349b9d0e1c6a
conda-forge linux-64/aws-c-io-1.0.0-h07ba609_0.conda eef9e50eb04c2b13c1a116f81c7577b7b500c14d01c3b8bd4f72231d47f192c6 72593f68772d8c7e72c8a09681b0fe42
conda-forge linux-64/aws-c-http-1.0.0-h392d1a3_1.conda e34e5700f6d06294206dcf804a99a4413dc051ea02763234fc7c76a3521f659b 6701f6e712f9513e722ba57cde99f023
conda-forge linux-64/aws-c-sdkutils-1.0.0-ha404f16_1.conda 15d23a2f6be704e2dd3682ceff9b45da1c1c599869c0805f9a8f0d2c906a8a30 cbbd999c74a030951365225909e376c7
conda-forge linux-64/aws-c-auth-1.0.0-h7648d90_2.conda fa688894e3c774161b0ce2e3a396090bb60847721f52984c130e5fbd727f9a18 f4f169a23884de1bdb9c25ded8f2aec1
conda-forge linux-64/aws-checksums-1.0.1-ha404f16_0.conda db94279f762df7cd6dd58cd9579373c69f2c024e3d91e5db0441f4726c2895cd 10e6e2f11271e66dfad43eb002359f22
conda-forge linux-64/aws-c-s3-1.0.0-hfe03eda_1.conda d6d4543b0f1acc614d4245245d9760e8dcf734785bd8bbcd0e7a9cff2271b026 7a8a507033f2e478670a617bb4ffb0b8
conda-forge linux-64/c-ares-1.34.8-hebe6cf0_2.conda 9c37cc233238adf366ea75b0e845662a5be07ceadf62e458183516369340274b 3ad2b403be8fc5612b9159e2ce621f69
conda-forge linux-64/libpng-1.6.59-h922cc85_0.conda c7381be8ef713501f6cd2f5ad473e401f2edeaec3c46788296b8dbf0de165e15 8c9caf742a485ac688ffa88bbadbf0be
conda-forge linux-64/libfreetype6-2.14.3-h5e6c136_2.conda ec607dd5445dd17ff6bf8b7fe6832e5504c226dd91d3aaea7ba83569808b0ce4 b72a266a9317036fd0464cb98b027cd0
conda-forge linux-64/libfreetype-2.14.3-ha770c72_2.conda fb12ecb46c30d18d928c0e8fc346ab13b5f6fc8a9cacae4f2f4bb188782586f5 f8054e759d0ddddaf34a5c8fedc900a1
conda-forge linux-64/fontconfig-2.18.3-h4db4eae_1.conda 5a3eb10b18a97223ab06b3a7f0d7f56658db2f2800e2f2af95836fe3bf55ba63 922776b528a470ab5afa81fd42abfa1d
conda-forge noarch/font-ttf-dejavu-sans-mono-2.37-hab24e00_0.tar.bz2 58d7f40d2940dd0a8aa28651239adbf5613254df0f75789919c4e6762054403b 0c96522c6bdaed4b1566d11387caaf45
conda-forge noarch/font-ttf-inconsolata-3.000-h77eed37_0.tar.bz2 c52a29fdac682c20d252facc50f01e7c2e7ceac52aa9817aaf0bb83f7559ec5c 34893075a5c9e55cdafac56607368fc6
conda-forge noarch/font-ttf-source-code-pro-2.038-h77eed37_0.tar.bz2 00925c8c055a2275614b4d983e1df637245e19058d79fc7dd1a93b8d9fb4b139 4d59c254e01d9cde7957100457e2d5fb
conda-forge noarch/font-ttf-ubuntu-0.83-h77eed37_3.conda 2821ec1dc454bd8b9a31d0ed22a7ce22422c0aef163c59f49dfdf915d0f0ca14 49023d73832ef61042f6a237cb2687e7
conda-forge noarch/fonts-conda-forge-1-hc364b38_1.conda 54eea8469786bc2291cc40bca5f46438d3e062a399e8f53f013b6a9f50e98333 a7970cd949a077b7cb9696379d338681
conda-forge noarch/fonts-conda-ecosystem-1-0.tar.bz2 a997f2f1921bb9c9d76e6fa2f6b408b7fa549edd349a77639c9fe7a23ea93e61 fee5683a3f04bd15cbd8318b096a27ab
conda-forge linux-64/libiconv-1.18-h0cb94f2_3.conda f943117edb9cd4d9c61cc972eee5a34291dc55ea7a6e9e38da104995841cbcb6 f92233bf33e24a25668bb2119e2c51f9
conda-forge linux-64/pcre2-10.47-h8b3dc9c_1.conda 9ebb10a4eb3be51ae67d85c679f5a7a50cb040ed25c783e6331a225ea09991d4 06f6113cf1ff4a54b65f87ead132a5f1
conda-forge linux-64/libglib-2.90.0-h569388d_0.conda 9e688e046550415c030c3d08ed9a3fd13a51d7bc56295283b858b6c3070bb9f8 c85e9539551f1fd21104e518d940c244
conda-forge linux-64/pthread-stubs-0.4-h7cc23a3_1004.conda 4a44fd00ea73b79ca2c89b0727b9ccf61c506ead71e67a9abfa4c590042b5a4a bb66b610707b811e3c65181a6431e7a8
conda-forge linux-64/xorg-libxau-1.0.12-h7cc23a3_2.conda 3ec065b94554dc48a4ca582a960a5484bc166b26e83ce0954653e08d17e8bd53 da33efee1a93603d92e06d4a2b68def6
conda-forge linux-64/xorg-libxdmcp-1.1.5-h7cc23a3_2.conda 8a095df9bc1d2e50f2504ce8858a047ae29ea634aad6cc0b43298c63361da6d9 eabfc45786244de252090cf8d55128a8
conda-forge linux-64/libxcb-1.17.0-hb83e432_2.conda 7b49e6fd2a584b7f072943e6adf4149677af5121246975278804782d37752837 61f0ffba9161cbb3a77722869b21e4bb
conda-forge linux-64/pixman-0.46.4-h54a6638_3.conda 829d8288764282de5a9f7b9169acb75cc7dc0b6c3fe2535cfe87dea3436bbc5d 0ee5bb30034b081a1386c1e2c98ab0a7
conda-forge linux-64/xorg-libice-1.1.2-h280c20c_0.conda 49b532d1df875c6749d9078b56a76f3f5db49a5abe0ca620b593ed474ef0ebf1 85c9442aec283b4e464fa9ecc484a2f3
conda-forge linux-64/xorg-libsm-1.2.6-h0d788c3_1.conda ef907caee0665cf3b0f775602cc50e388e3bade8ce22ecade0873ff26604b2fd aa7459ed9ad086ba11dda843d764b33d
conda-forge linux-64/xorg-libx11-1.8.13-he1eb515_1.conda 68053eebfa9f0d91666786c8fb5839d989aa9b869add92cb8815228bb2d7302c 8c282bbe4808a3cc80a5c98e9aec1cfc
conda-forge linux-64/xorg-libxext-1.3.7-h7cc23a3_1.conda aa9bbe8b278aacc194e280ff5037f9f9a1f2c5b33ed97de8e7f01cfbe90dda43 e5b6b28536b81b3f4cb20db4668a4642
conda-forge linux-64/xorg-libxrender-0.9.12-hb03c661_1.conda 6901f91d398811e4ec89d7e20a69abac02a7bfebfaf073338b7ea3d1a99685b7 e470d224a7a5be1b1d021bded7abb536
conda-forge linux-64/cairo-1.18.6-h3c89d7e_0.conda 5d0efc6f9981468aca72897460d9b2d17b74dff72787f20a9d2330e214064515 7920701f9abcb488411495742cf365a7
conda-forge linux-64/keyutils-1.6.3-h7cc23a3_1.conda dd053c96dcb0dcfd59422aefea9d2fe937a190167f34fba7893ec1e10a7e8963 ba55d1b89fd7775e67de8291029b4059
conda-forge linux-64/libedit-3.1.20260512-pl5321h373387f_0.conda 45301f14f4eb66da57cfaf2d265f3eeee73f8b07e99614ee3afc5b26eea91126 27dbd7e2984b8fe48e069379636ccfdd
conda-forge linux-64/krb5-1.22.2-hbc21106_2.conda 2a5c38c85e63df84c4e69ee71439841ce570d259ae3060627bb9a49a938d66f4 53318d715316929a574f83591308b1f8
conda-forge linux-64/libntlm-1.8-hb9d3cd8_0.conda 3b3f19ced060013c2dd99d9d46403be6d319d4601814c772a3472fe2955612b0 7c7927b404672409d9917d49bff5f2d6
conda-forge linux-64/cyrus-sasl-2.1.28-hac629b4_1.conda 7684da83306bb69686c0506fb09aa7074e1a55ade50c3a879e4e5df6eebb1009 af491aae930edc096b58466c51c4126c
conda-forge linux-64/libgcc-ng-16.2.0-h69a702a_7.conda 03b54d7008de080a17cc2174b0e4acd6d06e1c981b2eb19846f46d8f59966034 2005515ac9340f816fb2ac7e83afe553
conda-forge linux-64/dav1d-1.2.1-hd590300_0.conda 22053a5842ca8ee1cf8e1a817138cdb5e647eb2c46979f84153f6ad7bde73020 418c6ca5929a611cbd69204907a83995
conda-forge linux-64/dbus-1.16.2-he8c428d_2.conda 87a0a42d4ccc527597eff3234509dfb03e0d9bf67d5e2b6fc758e2ef389d8abe a6eb37b51be1a9a654dc3a8aca039b1a
conda-forge linux-64/double-conversion-3.4.0-hecca717_0.conda 40cdd1b048444d3235069d75f9c8e1f286db567f6278a93b4f024e5642cfaecc dbe3ec0f120af456b3477743ffd99b74
conda-forge linux-64/gmp-6.3.0-hfd2156b_3.conda f36c336efc874f346a53a9011f67e997f9faac505562cc18c13b6d399cfe61c7 576e32739f323438bf69ab006c21be7b
conda-forge linux-64/freetype-2.14.3-ha770c72_2.conda 612a8e0c1a6ecae23da54d81ef395f6ebb5c8e4468ec2611593ebce75876a4e0 2d0ea23b23603e07ca47f23f949f67b6
conda-forge linux-64/graphite2-1.3.15-h54a6638_1.conda 7fa3b6a9c081fa3e545573152a788d061a0a0ba57df7251cc0f4f75225fc93e7 f9fe2984587fa8235a6af6004760cd18
conda-forge linux-64/libharfbuzz-14.6.0-h23af247_2.conda 3dea71a07100fd523ff173538577fd2e06a42beb5cb25e4a18ac9484773753ba 6a93147cab011f36d1659745c3f579e2
conda-forge linux-64/libharfbuzz-devel-14.6.0-h23af247_2.conda 4470b63366a83f0cecd5c62d8caf0744674cf541ab33bf1d1165af2bfb9a26b7 3cf459e930e6ea2e57bbf04be7fcb7c6
conda-forge linux-64/harfbuzz-14.6.0-ha770c72_2.conda f2010d4e80756cc3735b6fec645c9c72293344cf9c2a780256da5dc4dc3545b1 0709eacc38906e8a237d9ef172af6688
conda-forge linux-64/lame-3.100-h166bdaf_1003.tar.bz2 aad2a703b9d7b038c0f745b853c6bb5f122988fe1a7a096e0e606d9cbec4eaab a8832b479f93521a9e7b5b743803be51
conda-forge linux-64/fribidi-1.0.17-h7cc23a3_0.conda 3ba79ebfbd14ca5db4affaf10ee8001064e907de5baabc2dbe5bcd9aec856c9f f9d5302bca196ee87e62f393f2626562
conda-forge linux-64/libass-0.17.4-h96ad9f0_0.conda 035eb8b54e03e72e42ef707420f9979c7427776ea99e0f1e3c969f92eb573f19 d3be7b2870bf7aff45b12ea53165babd
conda-forge linux-64/libbrotlicommon-1.2.1-h39a168f_0.conda 8eccfbfdb8ecba32eabfb6ee92f70e818e5f3a35a01c507f7b6bd56e00e4c617 9460bdde20bcdf9e6bbef0232b14ad2d
conda-forge linux-64/libbrotlidec-1.2.1-ha411449_0.conda 4b4bda6f70ad511bdff95fdd958dca74b6e0534ae335ddcb1d8c6569774d2429 6d934e235f4d452ebec720ec7c3638a6
conda-forge linux-64/libbrotlienc-1.2.1-h018ffa1_0.conda 61974cf9bb07115ed6725dacf83d0d985443d78dd123cc4f2758856fda5376ec 8f3078564b4a4cd9602ebaafe78e0b87
conda-forge linux-64/libhwy-1.4.0-h57c4cff_2.conda 06ab9eb5db305b29f0f671dced4a43eca4b0c1990351bad963d25341057f74d4 145497b38fe581a7760dd88b7377c96b
conda-forge linux-64/libjxl-0.11.2-h174a0a3_1.conda 0c8a78c6a42a6e4c6de3a5e82d692f60400d43f4cc80591745f28b37daad9c70 850f48943d6b4589800a303f0de6a816
conda-forge linux-64/pugixml-1.15-h3f63f65_0.conda 23c98a5000356e173568dc5c5770b53393879f946f3ace716bbdefac2a8b23d2 b11a4c6bf6f6f44e5e143f759ffa2087
conda-forge linux-64/libxml2-16-2.15.4-hf3af7cc_1.conda d1906463070c21f3215cd5de93164f31c44d5bac6ae9b5d8f5adf42b1e304039 046d9eada488e1a1657c80b55c23da52
conda-forge linux-64/libxml2-2.15.4-h7df9aa5_1.conda 8c32be9e8720bc413d2b4267517459d7d71fad4a5f398a2aa8319b6d7b8a00e6 51e5162f95bd6840f6b2b3169125fff5
conda-forge linux-64/libhwloc-2.15.0-default_hd7c4d0c_1001.conda a140f8b94caad6ea27e9deba66a74ae2566976591db8a867677c652add6ee5a0 66c755b3bd9ec82308fa6ec7674f473f
conda-forge linux-64/tbb-2023.1.0-haa8c3ee_2.conda 5e47c01ea6c2bea041b78b4e45b3135b80bfc015533ec44e4c2d2326a755f8ba f805909f478c179e230baf7bd5878e26
conda-forge linux-64/libopenvino-2026.2.1-h1f0fae8_1.conda 7941fb9ba8c3a5a0a2401dc4120e8fcb561b96d928c43374eb93f545019a2858 ea41753f926f73966629d81fdf20ec6f
conda-forge linux-64/libopenvino-auto-batch-plugin-2026.2.1-h7e124b3_1.conda 3ac14d36fa890840ae8474b8a9f0a094b8542fd8fbc409faf3d465c68f20aff0 5698a64698e14e8a2e9e16f8f0de0e2e
conda-forge linux-64/libopenvino-auto-plugin-2026.2.1-h7e124b3_1.conda 499a472fc7b598ad3753b8f2afe60eb5a277d48eca9362e8aca094b2862587a7 2ce088ef09292930d4cb3262ce7e144d
conda-forge linux-64/libopenvino-hetero-plugin-2026.2.1-hd41364c_1.conda bec24379598a4405de171ad151945e79743c6bd049aceabf190b753c3f7a11da 02e71250f7ca786c4b183d0a39ef63ab
conda-forge linux-64/libopenvino-intel-cpu-plugin-2026.2.1-h1f0fae8_1.conda eecc040a7838752a2dff9b4435a4c59bbc67b83e0c880457935b968206cb20b5 7288f979a74cfe3fd4b32d8a0dc7baa4
conda-forge linux-64/opencl-headers-2025.06.13-hecca717_0.conda 8de2f0cd8a659b01abf86e7fbb8cea4f28ada62fd288429a2bbc040db1b98dd0 c930c8052d780caa41216af7de472226
conda-forge linux-64/ocl-icd-2.3.4-hb03c661_1.conda 75f3bf733523a338f73d6c276c4a26634877cd970edb558f2769d9fa52b100a9 c2871ba95727fd1382c05db66048b64c
conda-forge linux-64/libopenvino-intel-gpu-plugin-2026.2.1-h1f0fae8_1.conda a47442ce578b022e19a306f963536a108cc79385f4e09d57a14a849b6a864604 c0a258b12f0c18c476b8344dbd6db8d5
conda-forge linux-64/level-zero-1.33.1-h7148c6a_0.conda ae6bc49a784c442b4cf5b1306a342a4f85667b2f489509c01bb77edec0f9e0f3 88ec7b59e2bff6caf5b517f73e7ce853
conda-forge linux-64/libopenvino-intel-npu-plugin-2026.2.1-h1f0fae8_1.conda 45a91feb68ccce90ad0fa86520572233ca20be56deae0c920f86133d020ad1e8 c214b149e108e92672e0ee097ebe16f7
conda-forge linux-64/libopenvino-ir-frontend-2026.2.1-hd41364c_1.conda ebeba9a3ac9505ee69b556865b7d1b9fbbad01ca1ebe6a4249ff62c3dc677b47 2d946aebcf06e9ba438880987050e975
conda-forge linux-64/libabseil-20260526.0-cxx17_h0dc7533_3.conda 24708450d80f4d542fc357c941909446e0b6caffb8baca478a0da1f74820e688 d224f3a53f55029366c73161f15461fb
conda-forge linux-64/libprotobuf-7.35.1-h622638d_3.conda 37c51fbc936a6bb8bf5f67c8f056edacaaa41e8603738bc8a4dee186292bb114 fd307b61cceb36fdca38e1718bdb2893
conda-forge linux-64/libopenvino-onnx-frontend-2026.2.1-h607c73d_1.conda 7b105c0102356352d6d9518a112ff6343dab6b8f32c837809117cd26cbf006df 3bd3599825189418ea14b2c9da3a6d87
conda-forge linux-64/libopenvino-paddle-frontend-2026.2.1-h607c73d_1.conda af45c03d41ebe0b48c28b68be31ee919cb801ac5077164808a66db515ad6a316 91e198085bff9d8fa02d4d947f026ba8
conda-forge linux-64/libopenvino-pytorch-frontend-2026.2.1-hecca717_1.conda e6353874a36143ffb7db7ec2c3767fd5e3434a8eeff41a569bc46e68259f668f 152d6694f1d05b53319b8376cdd811e4
conda-forge linux-64/snappy-1.2.2-h34e00bb_2.conda 8635d10c7f127808b09c0c8e77b21a255829e0934e49326548c949f7e0551f09 2b7e31ffbd476eecf33b3b833692339c
conda-forge linux-64/libopenvino-tensorflow-frontend-2026.2.1-h21c0c73_1.conda cffe112815b8eb57528fdfdf8b39f6a0915884291147dab5bc2066d2bf123031 89d2455ec2f065786856b0cd2ac1c0c6
conda-forge linux-64/libopenvino-tensorflow-lite-frontend-2026.2.1-hecca717_1.conda 142e7b24173ca8c32dbdb29c60f33a56ffb21a4ed733c9d6ab160c3a213ff52e c1a50f20847df0a8cb462138153ab46f
conda-forge linux-64/libopus-1.6.1-hebe6cf0_1.conda 82873b6c8478e19ab7aef0828ad3619b6633ad185a90a52f39dcb2c30c0c075e 8a1d977c3d77666406a40c0ab648ff52
conda-forge linux-64/libjpeg-turbo-3.2.0-hb03c661_1.conda bba8538e6538ed58a8479b332337b96986561f975d06cfa2039a016c2d246ee4 898d1c9793eaa52efc4727bd84d2e39a
conda-forge linux-64/lerc-4.2.0-hdb68285_0.conda bf9fdebf55d8bc99d83531cdffda00703f4dc5f93a1a956768c147362c72feda fb9d356b1a57d6d54768be7ebd5fce09
conda-forge linux-64/libdeflate-1.25-hd45a770_1.conda 82e134c8a08b1eed9a2ed8ab578b89aa1730dcde3dea8dd87645ed0637878e54 40f9b31aa9cf007789867df0decd0492
conda-forge linux-64/libwebp-base-1.6.0-hd42ef1d_1.conda 8415001414f488c85b72b9d8cc2071dfb3981a47bc3c8eb56ef91a57d12eae7f 9332b53d0ea93c5d39e33be03a0c611a
conda-forge linux-64/libtiff-4.7.2-hcc2c06a_1.conda 10e125da82ca93e09191e66e5a94d566b2cf8d4024e2a0db3a9114297447e0d9 0907d876f460ebc941ae590338b6102f
conda-forge linux-64/lcms2-2.19.1-h9073bf1_3.conda 03e675b9adaf235aab880e4133c72f4830e87bc7da2df59d6194771612239b22 596464faa06e0b656b35416188ef9bba
conda-forge linux-64/libdovi-3.4.0-h39d0f39_1.conda 2b662358b456aab29e0c4b0e2b476d559fbc4639665cd32ebea66cc3f796fbd2 c408b3aee110b40687bfcd51fbe85810
conda-forge linux-64/xorg-libxrandr-1.5.5-h7cc23a3_1.conda 05a7f25d7f7f5cd32b27a019233ece97167fd8ade255bc13a0e49e53387f4c30 798a8c9d171859a022e1cb89e7d0eb10
conda-forge linux-64/libvulkan-loader-1.4.357.0-h0e34353_2.conda a70c25b66321ee77f9892b205e3247263c400803f543dc8aca53d569a59c5a77 c5f5f159b66332152197893427071695
conda-forge linux-64/spirv-tools-2026.4-h7148c6a_0.conda a24d01b6ebb6050734eb305ed08ba194b40f0d6682244485bb94f9c5f3588095 cb82bffc815f76d0053330d7cb17ebfc
conda-forge linux-64/glslang-16.6.0-h980caa0_0.conda 390b9e94b29b53366673e5460b433c9daa34788f5cdabf8b30bf40cf086c60dd 35406140e41bd93ba199420e299854ef
conda-forge linux-64/shaderc-2026.2-h718be3e_0.conda c6e3280867e54c97996a4fedda0ab72c92d48d1d69258bddf910130df72c169d 6438976979721e2f60ec47327d8d38df
conda-forge linux-64/libplacebo-7.360.1-h9eeb4b2_0.conda 26cbbd3d7b91801826c779c3f7e87d071856d5cbe3d55b22777ca0d984fb02ed e6324dfe6c02e0736bb9235f8ef3c8a6
conda-forge linux-64/gdk-pixbuf-2.44.8-h68053f1_2.conda 32f3ebd1871cb6ac7eac36c78c410860f38e8d252d5857a80f6abfcb79c7e0ff d7bd6ccfc58eb6796bd6bba85878fc0e
conda-forge linux-64/libpango-1.58.2-hce4e988_3.conda 251dfa10f843dfb14ccc8c33d7ec0f18ac75f51be119100f65468a046b1b33ce d1ad1c07f3ae04176c0b218d7fe3be9b
conda-forge linux-64/libpango-devel-1.58.2-h317d9d0_3.conda 75df9cf6e8c8b94648beaa8c7bf0d3c1efd7c3e0ebfb26529e415185a065c2a3 8f2e0739636fe033c7324130121ab11c
conda-forge linux-64/pango-1.58.2-h2f58602_3.conda 255c7311441dddee7858279b799156387a6719d3a114dce861cbf379f6fb9d6e 4a1bbf999cdcdcf3ca1bfd819259f795
conda-forge linux-64/librsvg-2.62.4-ha427ee3_0.conda b8036adad17ceddcef416790131492fd236d34c64a0b2754934903087fa84279 f9bda2728debbde4c641bd1af103c623
conda-forge linux-64/libpciaccess-0.19-hb03c661_1.conda addc80c69d362a9e6c40305c493139a8e9ee504b2f45a6687dbdaa9da3c6183c 35fa2b34bbced424e6976d30f5fde576
conda-forge linux-64/libdrm-2.4.129-h7cc23a3_0.conda ea46b0ca0fa16af1f8b329b740e6cd8b4577c5378fa8717b28a885f70668633d 64cc91512b6278c315349dc13c53f680
conda-forge linux-64/libglvnd-1.7.0-ha4b6fd6_5.conda 6eb77601a44b78c4631d886d54ef54f321c2bdc69fdefc4065a1e0491f030c76 cfcf11edcfd4acf0094771a9c3b8587f
conda-forge linux-64/libegl-1.7.0-ha4b6fd6_5.conda 13d3fde9c1dcf254968cc70652222a43f25d04e69555ccf855553110e753288e 3a1b41c4591a0a1734382af3e2b8bc08
conda-forge linux-64/libglx-1.7.0-ha4b6fd6_5.conda d1f0d51aea6bcc5d915969cbed32e72a8ed6a95931b87357ef8d0866573688c4 614e10aae180f87b84f0d1ca8ceb7d9e
conda-forge linux-64/libgl-1.7.0-ha4b6fd6_5.conda 7b2e7e31e8a4f5a01c45ecadcd8aa68c8f733b035240bc7ba9881835ef4bf7b4 81141db127a106eb5a91df69a29c9918
conda-forge linux-64/wayland-1.26.0-hc1c935e_2.conda df65b987979e6d7f88e756494da5a230d4f2d08d17437d04eecd35559c3a04e4 88a47e22b53e50865b1cabe2eb648352
conda-forge noarch/wayland-protocols-1.49-hd8ed1ab_0.conda 04ce686cd187d379344f9b2be7b4da5f431b265dc0944a6b764fab9da9171948 0839a3421140d4a9ba93fb988698fc00
conda-forge linux-64/xorg-libxfixes-6.0.2-h7cc23a3_1.conda aec84f554fc897bf4085c7bc8b8f0740e4c224e13bca3cc51c93e7699d56f83a 09132e874fe0e1f5e4492b0b6b904b6e
conda-forge linux-64/libva-2.24.1-hb83e432_1.conda ce7fbe2855257467196613b9fa2bdedb36d4fc3419c43804e52cfe9eb094a35e c3e6df2790fff34ba708722052f02c0e
conda-forge linux-64/libogg-1.3.5-hd0c01bc_1.conda ffb066ddf2e76953f92e06677021c73c85536098f1c21fcd15360dbc859e22e4 68e52064ed3897463c0e958ab5c8f91b
conda-forge linux-64/libvorbis-1.3.7-h54a6638_2.conda ca494c99c7e5ecc1b4cd2f72b5584cef3d4ce631d23511184411abcbb90a21a5 b4ecbefe517ed0157c37f8182768271c
conda-forge linux-64/intel-gmmlib-22.10.2-h7148c6a_0.conda a916de0f52de5ce16dc7869ca433dc420be55cae6a04592333ae9923545aa096 7d8cc0ba43a18e1d6ddd7142175d6022
conda-forge linux-64/intel-media-driver-26.1.6-hecca717_0.conda 7cbd7fda22db70c64af64c9173434a4ede58e4f220bda52a044e469aa94c65cb aaf7c3db8c7c4533deb5449d3ba1c51f
conda-forge linux-64/libvpl-2.16.0-h54a6638_0.conda 38850657dd6835613ef16b34895a54bea98bc7639db6a649c886b331635714fc 9f6b0090c3902b2c763a16f7dace7b6e
conda-forge linux-64/libvpx-1.15.2-hd2095e1_1.conda fa57017db022e72a4bf7f0136998340fff87a1f1304b4f6c91d9947ff2fdc9e4 dc42f5b888d93c7bbc6d0896be967e06
conda-forge linux-64/openh264-2.6.0-h8c49934_2.conda 6d54eeb307488f725a8f14af955467249735fa69ffd822763e53784aff05b8a3 2f0b27ebfcbc15298dd99205e91288ba
conda-forge linux-64/libflac-1.5.0-he200343_1.conda e755e234236bdda3d265ae82e5b0581d259a9279e3e5b31d745dc43251ad64fb 47595b9d53054907a00d95e4d47af1d6
conda-forge linux-64/mpg123-1.32.9-h8142553_0.conda 72393d525761389d0225534d20f4cd917e255704f337f84939b74464d9bc6acb 0dae03fd088c1ca13a8f6c9e5508e36c
conda-forge linux-64/libsndfile-1.2.2-hc7d488a_2.conda 57cb5f92110324c04498b96563211a1bca6a74b2918b1e8df578bfed03cc32e4 067590f061c9f6ea7e61e3b2112ed6b3
conda-forge linux-64/libcap-2.78-h084b8d7_1.conda 8cb25174d6b6fac95d31e86cfe41faffc8ee9dacbf2bfd22e6c23377e8f338c1 5db514adf5f843126ff846d1510f22a4
conda-forge linux-64/libsystemd0-262-h26e0ef7_2.conda 265ba1e0bf848b9da2a33f7bec7745bc8d69bc2452e2d9fc75f340492a3b010d e76269d6aff0b947103cbe37a96b5737
conda-forge linux-64/pulseaudio-client-17.0-hb10c1b2_4.conda a044cfac9027a058bd6e59b6a514a6f08d735c85156bd30d577a5fd07f87581f c907ab7d6d8656e9a3cd8355443f1a4b
conda-forge linux-64/libudev1-262-h26e0ef7_2.conda 81a6318191e56eabb6935c480902a58b79872f1be600d58a3328a01ba6e7dba9 2303b56f6f9d8a5ae81bf5f0c75d31b8
conda-forge linux-64/libunwind-1.8.3-h65a8314_0.conda 71c8b9d5c72473752a0bb6e91b01dd209a03916cb71f36cc6a564e3a2a132d7a e179a69edd30d75c0144d7a380b88f28
conda-forge linux-64/liburing-2.14-hb700be7_0.conda 3d17b7aa90610afc65356e9e6149aeac0b2df19deda73a51f0a09cf04fd89286 56f65185b520e016d29d01657ac02c0d
conda-forge linux-64/libusb-1.0.30-h0d1bbbc_0.conda ba518ee71bfb6a228521931d9e80bf07b1b4b6897d8d5c4961d96ce2c89d9608 d6ca3d655baa89f8c71b55bc21b4e3c0
conda-forge linux-64/xkeyboard-config-2.48-h280c20c_0.conda 3b04afd5d1a65d2d27ac2d49a63b01ab8bcd875776779ec63e337370ed38afdc b233b41be0bf210989d57160ed39b394
conda-forge linux-64/libxkbcommon-1.13.2-h51789e4_1.conda d44878d396713ccf3b355df617f61c40a1442fffcf134392bc6ce0e6c2219369 f888787e0eab7a8076a67d197e155ffc
conda-forge linux-64/xorg-libxcursor-1.2.3-hb9d3cd8_0.conda 832f538ade441b1eee863c8c91af9e69b356cd3e9e1350fff4fe36cc573fc91a 2ccd714aa2242315acaf0a67faea780b
conda-forge linux-64/xorg-libxi-1.8.3-h7cc23a3_1.conda a523d71344a2f640efe6fc42b88fc261d9cd389d4f9838a5d42dcdb120c2b0c8 a1412b2b1184dacda45f8476fef2cc25
conda-forge linux-64/xorg-libxscrnsaver-1.2.4-hb9d3cd8_0.conda 58e8fc1687534124832d22e102f098b5401173212ac69eb9fd96b16a3e2c8cb2 303f7a0e9e0cd7d250bb6b952cecda90
conda-forge linux-64/xorg-libxtst-1.2.6-h7cc23a3_0.conda 9d8e7a2db860da3f362284650b447a96688b834bdb3122707b04bae512a1a178 05e756ed9e8b2358591d47f6b8939db4
conda-forge linux-64/sdl3-3.4.18-h5330f5c_0.conda 4000b4e37255d86095e3a0eb5ebaab7f330c0b47f816b0a2a01f533a171def78 55c420589dd97045cf0b12b49fa0a78a
conda-forge linux-64/sdl2-2.32.56-h54a6638_0.conda 987ad072939fdd51c92ea8d3544b286bb240aefda329f9b03a51d9b7e777f9de cdd138897d94dc07d99afe7113a07bec
conda-forge linux-64/svt-av1-4.0.1-hecca717_0.conda 4a1d2005153b9454fc21c9bad1b539df189905be49e851ec62a6212c2e045381 2a2170a3e5c9a354d09e4be718c43235
conda-forge linux-64/x264-1!164.3095-h7cc23a3_3.conda 1c34c63ba591982d438b844e2487a3f04e47f7274bfa88f87943bbb8326c8edc 45246ea280bd334e4413ec0125ce6797
conda-forge linux-64/x265-3.5-h73f68a7_4.conda fbf129786d8ed8949bddad9959c5edae25dc968efbe43a6567625f66d4bcf3b2 5b049cd7e2149701a5e4e7dc90f00075
conda-forge linux-64/ffmpeg-8.1.2-gpl_h1bf8424_901.conda 2d56b0d90a1e581e296a41aa0a0443c85f918a94780e779a23005be9128627be 0c457f1b2384bb0aa984831a79021a66
conda-forge linux-64/libaec-1.1.5-h088129d_0.conda 822e4ae421a7e9c04e841323526321185f6659222325e1a9aedec811c686e688 86f7414544ae606282352fa1e116b41f
conda-forge linux-64/libev-4.33-h280c20c_3.conda e4418f68d01a6307c4431b585c71b584f40189877364e542ee87deb777f5e85b 7bc31538d6e3fb349e897353969237ec
conda-forge linux-64/libnghttp2-1.68.1-h74cf4be_1.conda 11a2f54a6f391e25738bce0023e6ef499600147bbcf21c1fa69d2e251b03cc6a 75d211f04ac87506f1f43420712a69fe
conda-forge linux-64/libpsl-0.23.1-hd9e3e90_1.conda 09e8effdc89bc5d021349318d32b85594f5b8d8e3ab8f90a85b81f8fe695a566 77be60417aa572afcb48cbe0f967401d
conda-forge linux-64/libssh2-1.11.1-h6154650_1.conda 7e463000fa1cba3f3a6597b776f6ab301d425a96e3bc20d0d9d76a3b9f237aa3 5c526561e1d2a2e071941174eae84557
conda-forge linux-64/libcurl-8.23.0-ha042cf0_0.conda d2db14d80efb4f2e76e76561c633f1767f7543987f2bcb54a067a9d264d432ab 0ad16151226df493aed967f0efce0e80
conda-forge linux-64/libgfortran5-16.2.0-h6b99dfc_7.conda 04dbab12c925b92977bb835dd2f5eda413607afa79f95a554e5a04b07a380322 7719ed7be38ad8c492c4bd5cc2bce0c4
conda-forge linux-64/libgfortran-16.2.0-h69a702a_7.conda 9682ae4dd11487e10b904b3cb3ab6379cad25233d45fdfdf90d54349df244494 3a8d285f5f22138ef826ad54cf267e73
conda-forge linux-64/hdf5-2.2.0-nompi_hdbb200c_101.conda fb979dae9d3e7080e77d965f139caf55a1b10c7f58b4be5e1aec904f6931bbb6 66762e6067bf7d52586ff21c78c970db
conda-forge linux-64/imath-3.2.2-hde8ca8f_0.conda 43f30e6fd8cbe1fef59da760d1847c9ceff3fb69ceee7fd4a34538b0927959dd c427448c6f3972c76e8a4474e0fe367b
conda-forge linux-64/rav1e-0.8.1-h1fbca29_0.conda cf550bbc8e5ebedb6dba9ccaead3e07bd1cb86b183644a4c853e06e4b3ad5ac7 d83958768626b3c8471ce032e28afcd3
conda-forge linux-64/libavif16-1.4.2-h6d93d65_2.conda dcc3af160ac1340f21dc46204135b8a482f81af209f392040f0351b11e14ccb0 1893869da150ecb924d769c3733e2a9b
conda-forge linux-64/libopenblas-0.3.34-pthreads_hf13c14d_2.conda 69a722751e14eab2eb3bfdcb9acb1187afbd962b0c49b48d829341e0f6787f60 7e19fcd73d7f0997d3cb3326d2586a86
conda-forge linux-64/libblas-3.11.0-11_h4a7cf45_openblas.conda d942e0c820d60a613a6f786d074f0820fb6343e3f1ccfb110b1d98b44fb75968 b8cce1486f3c62f33291d6318c193d0d
conda-forge linux-64/libcblas-3.11.0-11_h0358290_openblas.conda f7d1bbdea61cf94ba219d17b2cb571a29830f8025385af799bff5a7ad1ef45e6 73a248c30811075059b5aeda766c2624
conda-forge linux-64/libcups-2.3.3-h7a8fb5f_6.conda 205c4f19550f3647832ec44e35e6d93c8c206782bdd620c1d7cf66237580ff9c 49c553b47ff679a6a1e9fc80b9c5a2d4
conda-forge linux-64/xorg-xorgproto-2025.1-hebe6cf0_3.conda 8e9c7ca4fcfe9f0c300e4aa853b79c25411fc4e470decfe8f909b74f60dfb6dd c3d0a6f03ba3aa312777b41b20a71ec0
conda-forge linux-64/libglx-devel-1.7.0-ha4b6fd6_5.conda aff3841e3404d78e1887fef988ca4842930c577399d566fa0980808756b1df51 fb00b4fb800f2d431303a5c1625ef9d0
conda-forge linux-64/libgl-devel-1.7.0-ha4b6fd6_5.conda 3bebdbeb3ce451287794dddd5cc4d7f4970aac200b2fb797f0d17ac727a71cb7 f5f7fc038c611a25b22758c0a40d25c9
conda-forge linux-64/libegl-devel-1.7.0-ha4b6fd6_5.conda fd2794bbcff7e692fb476c17886702702893d074071d429217bad7cfb072abfd 577800fc8c9d8b7d9727246bbfde704e
conda-forge linux-64/liblapack-3.11.0-11_h47877c9_openblas.conda 1ad3f43c9319ef398a8ef45989f4903a06e3965b51e77fc669a4c894168a8411 5622a13917855ce4b953b9e655cf9262
conda-forge linux-64/liblapacke-3.11.0-11_h6ae95b6_openblas.conda 912a8a4d152781f932b2afebf2c9d0c3537060998407bc306c4dd971adc4c0ad ed0f7f54d1fc2e6db0d93d6e81497331
conda-forge linux-64/openjph-0.31.0-h8d634f6_0.conda 3c7a4118c678c43952ea10183388f175a4bcee16a1c61d90dab2fbdafddc45d7 49ca947333c62d5985a88cbdd8f59468
conda-forge linux-64/openexr-3.4.15-ha9edf89_0.conda 20eb5025e7dabe02bc89bbdb325ab74cf9193314676775288a392df2edec130d c9800c3c6d231e777ca98ac9024cb5cc
conda-forge linux-64/openjpeg-2.5.4-heb1ab33_2.conda 131688a88bea8da92fe418c4558c5073435e2848911bc4c836c3a9dd5994b4aa a3f3ac7a68d01c198e276dbb99e62032
conda-forge linux-64/openldap-2.6.13-hbde042b_0.conda 21c4f6c7f41dc9bec2ea2f9c80440d9a4d45a6f2ac13243e658f10dcf1044146 680608784722880fbfe1745067570b00
conda-forge linux-64/libpq-18.6-h3883810_3.conda 60fa3b973f6f68a367171336382d801404ee7b38c987c3b6a55c207086f736de cc998047391971a452fed680158329f3
conda-forge linux-64/xcb-util-0.4.1-h4f16b4b_2.conda ad8cab7e07e2af268449c2ce855cbb51f43f4664936eff679b1f3862e6e4b01d fdc27cb255a7a2cc73b7919a968b48f0
conda-forge linux-64/xcb-util-image-0.4.0-hb711507_2.conda 94b12ff8b30260d9de4fd7a28cca12e028e572cbc504fd42aa2646ec4a5bded7 a0901183f08b6c7107aab109733a3c91
conda-forge linux-64/xcb-util-renderutil-0.3.10-hb711507_0.conda 2d401dadc43855971ce008344a4b5bd804aca9487d8ebd83328592217daca3df 0e0cbe0564d03a99afd5fd7b362feecd
conda-forge linux-64/xcb-util-cursor-0.1.6-hb03c661_0.conda c2be9cae786fdb2df7c2387d2db31b285cf90ab3bfabda8fa75a596c3d20fc67 4d1fc190b99912ed557a8236e958c559
conda-forge linux-64/xcb-util-keysyms-0.4.1-hb711507_0.conda 546e3ee01e95a4c884b6401284bb22da449a2f4daf508d038fdfa0712fe4cc69 ad748ccca349aec3e91743e08b5e2b50
conda-forge linux-64/xcb-util-wm-0.4.2-hb711507_0.conda 31d44f297ad87a1e6510895740325a635dd204556aa7e079194a0034cdd7e66a 608e0ef8256b81d04456e8d211eee3e8
conda-forge linux-64/xorg-libxcomposite-0.4.7-hb03c661_0.conda 048c103000af9541c919deef03ae7c5e9c570ffb4024b42ecb58dbde402e373a f2ba4192d38b6cef2bb2c25029071d90
conda-forge linux-64/xorg-libxdamage-1.1.6-hb9d3cd8_0.conda 43b9772fd6582bf401846642c4635c47a9b0e36ca08116b3ec3df36ab96e0ec0 b5fcc7172d22516e1f965490e65e33a4
conda-forge linux-64/xorg-libxxf86vm-1.1.7-hb03c661_0.conda 64db17baaf36fa03ed8fae105e2e671a7383e22df4077486646f7dbf12842c9f 665d152b9c6e78da404086088077c844
conda-forge linux-64/qt6-main-6.12.0-pl5321hcf69127_0.conda 8893df174fd06c4f65bca43c8c92ed9f38123df8decc8ed0a16dc9414d33f04d 192eae8bf5663d10c27c039aa325825f
conda-forge linux-64/libopencv-5.0.0-qt6_hd4a7afd_602.conda d63d4f6ea65a31646d9bbc7dff7f237a4d6162bf73e942144ca3b5d4dbbab5b6 2bb2082ad9ae0e013e8b4babc2722090
conda-forge linux-64/libstdcxx-ng-16.2.0-hdf11a46_7.conda 337f481db36cc357884f05f404ccd1b3a7e0fc1ee48ec5c884e4281d213bc863 25a23bde5e26d548374f3e02b4669670
conda-forge linux-64/numpy-2.2.6-py312h72c5963_0.conda c3b3ff686c86ed3ec7a2cc38053fd6234260b64286c2bd573e436156f39d14a7 17fac9db62daa5c810091c2882b28f45
conda-forge noarch/packaging-26.3-pyhc364b38_0.conda c432626b16768b8dab228bfb706f7060c2d462a21c516d240f68f2f902b5a044 936687ed80f295a1f5dbcf8bd34c252c
conda-forge noarch/setuptools-81.0.0-pyh332efcf_0.conda 6ecf738d5590bf228f09c4ecd1ea91d811f8e0bd9acdef341bc4d6c36beb13a3 d629a398d7bf872f9ed7b27ab959de15
conda-forge noarch/wheel-0.48.0-pyhd8ed1ab_0.conda ba64b29b6d418024cb565081a1799262cb2780d2534ff4c14f76aa858c4286cd 9a2124517bfd5d792e0f7b86eefdfeb8
conda-forge noarch/pip-26.2.1-pyh8b19718_0.conda c205bae42eb11b364fe3663a817cbcbc20a8ef544c6b2ff6f391013487117259 77b6cf3b0689d9fc68561df0db9b856d
conda-forge linux-64/py-opencv-5.0.0-qt6_h6945e2d_602.conda f74fc21337142f296a44fd975d754bbb87d141420d0f9b5474881f3d11fd64c6 25c0cecc27b0fe1cdfc53b78d058d0f0'

check_prerequisites() {
    :
}

# ---- Is this the machine that the lock was made for? ----

say() { printf '%s\n' "$@" >&2; }
stop() { say "error: $1"; shift; [ $# -eq 0 ] || printf '  %s\n' "$@" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
quoted() { case $1 in *[!A-Za-z0-9_./:-]*) printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")" ;; *) printf %s "$1" ;; esac; }

misfit() {
    [ -n "${ENVGEN_SKIP_CHECKS:-}" ] || stop "$@" "To install all the same, set ENVGEN_SKIP_CHECKS=1."
    say "warning: $1"
}

# Compares as many numbers as both versions have.
at_least() {
    awk -v a="$1" -v b="$2" 'BEGIN {
        n = split(a, x, "."); m = split(b, y, ".")
        for (i = 1; i <= n && i <= m; i++) if (x[i] + 0 != y[i] + 0) exit x[i] + 0 < y[i] + 0
    }'
}

check_system() {
    case $(uname -s) in
        Linux) found=linux ;;
        Darwin) found=macos ;;
        MINGW* | MSYS* | CYGWIN*) found=windows ;;
        *) found=$(uname -s) ;;
    esac
    found=$found-$(uname -m | sed 's/^arm64$/aarch64/; s/^amd64$/x86_64/')
    [ "$found" = "$platform" ] ||
        misfit "This machine is $found, but $target was locked for $platform." "$relock"
    [ -n "$glibc_min" ] || return 0
    found=$(getconf GNU_LIBC_VERSION 2>/dev/null | awk '{ print $2 }')
    if [ -z "$found" ] || ! at_least "$found" "$glibc_min"; then
        misfit "This machine has ${found:+glibc }${found:-no glibc}, and the lock needs glibc $glibc_min." "$relock"
    elif [ -n "$glibc_below" ] && at_least "$found" "$glibc_below"; then
        misfit "This torch asks for an executable stack, which glibc $found refuses." "$relock"
    fi
}

check_jetson() {
    release_file=${ENVGEN_SYSROOT:-}/etc/nv_tegra_release
    found=$(sed -n '1s/^# R\([0-9]*\).*REVISION: \([0-9.]*\).*/\1.\2/p' "$release_file" 2>/dev/null) || true
    if [ -z "$l4t_min" ]; then
        [ -z "$found" ] || [ "$device" != cuda ] ||
            misfit "This machine is a Jetson, and $target was locked for another kind." "$relock"
    elif [ -z "$found" ]; then
        say "warning: There is no $release_file, so the JetPack is unchecked."
    elif ! at_least "$found" "$l4t_min" || ! at_least "$l4t_max" "$found"; then
        misfit "This Jetson has L4T $found, and the lock is for $l4t_min to $l4t_max." "$relock"
    fi
}

# Sets gpu_present.
check_gpu() {
    gpu_present=
    [ "$device" = cuda ] || return 0
    for node in nvhost-ctrl-gpu nvgpu; do
        [ ! -e "${ENVGEN_SYSROOT:-}/dev/$node" ] || gpu_present=1
    done
    if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then gpu_present=1; fi
    if [ -z "$gpu_present" ]; then
        say "warning: No GPU is visible here (a login node or an image build?); skipping the GPU test."
    elif [ -z "$l4t_min" ]; then
        check_driver_and_kernels
    fi
}

ask_gpus() { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null | tr -d '\r' | grep '^[0-9][0-9.]*$' || true; }

check_driver_and_kernels() {
    found=$(ask_gpus driver_version | head -n 1)
    [ -z "$found" ] || at_least "$found" "${driver_min:-0}" ||
        misfit "This machine has driver $found, and the locked CUDA needs $driver_min." "$relock"
    [ -n "$kernels" ] || return 0
    for found in $(ask_gpus compute_cap); do
        for kernel in $kernels; do
            if [ "${kernel%.*}" = "${found%.*}" ] && at_least "$found" "$kernel"; then return 0; fi
        done
    done
    [ -z "$(ask_gpus compute_cap)" ] ||
        misfit "The locked torch has no kernels for this GPU (compute capability $found)." "$relock"
}

has_library() {
    if PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | awk -v name="$1" '$1 == name { found = 1 } END { exit !found }'; then
        return 0
    fi
    folders=${LD_LIBRARY_PATH:-}:$prefix/lib:/usr/local/cuda/lib64:/usr/local/cuda/extras/CUPTI/lib64:
    while [ -n "$folders" ]; do
        [ ! -e "${folders%%:*}/$1" ] || return 0
        folders=${folders#*:}
    done
    return 1
}

# need_library SONAME PART_OF_JETPACK HOW_TO_GET_IT
need_library() {
    if has_library "$1"; then return 0; fi
    if [ -n "$2" ] && [ -z "$gpu_present" ] && [ "$device" = cuda ]; then
        say "warning: $1 is missing. Unless the container runtime brings it: $3"
    else
        lacking="$lacking
  $1: $3"
    fi
}

need_program() {
    have "$1" || lacking="$lacking
  $1: sudo apt-get install $2"
}

check_machine() {
    relock="Describe this machine with \`envgen probe\`, and lock a target for it."
    check_system
    check_jetson
    check_gpu
    lacking=
    check_prerequisites
    [ -z "$lacking" ] || misfit "The system lacks what torch needs:$lacking"
}

# ---- Making the conda environment ----
# Each line of $packages is: CHANNEL SUBDIR/FILE SHA256 MD5, with `-` for a hash that nobody states.

# Sets conda.
find_conda() {
    [ -z "${CONDA_PROGRAM:-}" ] || have "$CONDA_PROGRAM" || stop "CONDA_PROGRAM names $CONDA_PROGRAM, which is no program."
    for conda in "${CONDA_PROGRAM:-}" micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
        if [ -n "$conda" ] && have "$conda"; then return 0; fi
    done
    stop "$target is a conda environment, and none of micromamba, mamba and conda is on PATH." \
        "Load your cluster's conda module, or name one with CONDA_PROGRAM=/path/to/micromamba." \
        "micromamba is one file and needs no root. \`envgen sync\` needs none of them."
}

# find_channel CHANNEL FOLDER ITS_OWN_MIRROR: notes where this machine reaches it.
find_channel() {
    case $1 in
        *://*) address=${3:-$1} ;;
        *) address=${3:-${ENVGEN_MIRROR_CONDA:+${ENVGEN_MIRROR_CONDA%/}/$2}} ;;
    esac
    # conda knows its own address for the name, and the mirrors that it was given.
    [ -n "$address" ] || address=$(CONDA_CHANNELS=$1 MAMBA_CHANNELS=$1 "$conda" info --json | tr ',' '\n' |
        sed -n 's|.*"\([a-z0-9]*://[^"]*\)/noarch".*|\1|p' | head -n 1 | sed 's|//[^/]*@|//|; s|/t/[*<][^/]*||')
    [ -n "$address" ] || stop "$conda does not say where the channel $1 is." "Set ENVGEN_MIRROR_CONDA to the address above it."
    printf '%s %s\n' "$1" "${address%/}" >>"$scratch/channels"
}

# Prints the packages that the environment lacks as an explicit file, whose hashes conda checks.
missing_packages() {
    # An older conda, and the mamba that was built on it, read only an MD5.
    release=$("$conda" --version 2>&1 | awk '$1 == "conda" { print $2 }')
    column=3
    at_least "${release:-99}" 24.7 || column=4
    printf '%s\n' "$packages" | while read -r channel file sha256 md5; do
        is_installed "$file" "$sha256" "$md5" || printf '%s %s %s %s\n' "$channel" "$file" "$sha256" "$md5"
    done | awk -v column="$column" '
        NR == FNR { address[$1] = $2; next }
        FNR == 1 { print "@EXPLICIT" }
        { hash = $column != "-" ? $column : $4; print address[$1] "/" $2 (hash != "-" ? "#" hash : "") }
    ' "$scratch/channels" -
}

# is_installed SUBDIR/FILE SHA256 MD5
is_installed() {
    stem=${1#*/}; stem=${stem%.conda}; stem=${stem%.tar.bz2}
    [ -f "$prefix/conda-meta/$stem.json" ] &&
        { [ "$2$3" = -- ] || grep -q -e "\"$2\"" -e "\"$3\"" "$prefix/conda-meta/$stem.json"; }
}

# Prints the installed packages of which the lock has another build.
outdated_packages() {
    printf '%s\n' "$packages" | while read -r channel file sha256 md5; do
        if is_installed "$file" "$sha256" "$md5"; then continue; fi
        for found in "$prefix/conda-meta/${stem%-*-*}"-*-*.json; do
            found=${found##*/}
            [ "${found%-*-*}" != "${stem%-*-*}" ] || [ "$found" = "${stem%-*-*}-*-*.json" ] || echo "${found%-*-*}"
        done
    done
}

# Sets python.
make_environment() {
    case $platform in windows-*) python=$prefix/python.exe ;; *) python=$prefix/bin/python ;; esac
    # A login node has no GPU, and conda would take that as a reason to refuse or replace CUDA builds.
    [ -z "$cuda_override" ] || export CONDA_OVERRIDE_CUDA="${CONDA_OVERRIDE_CUDA:-$cuda_override}"
    # What `pip install --user` once put in the home folder would come before the lock's packages.
    export PYTHONNOUSERSITE=1
    verb=install
    if [ ! -d "$prefix/conda-meta" ]; then
        [ -z "$(ls -A "$prefix" 2>/dev/null)" ] ||
            stop "$prefix exists and is no conda environment." "Name another folder: sh install.sh DIR"
        rmdir "$prefix" 2>/dev/null || true
        verb=create
    elif [ -d "$prefix/envs" ] || [ -d "$prefix/pkgs" ]; then
        stop "$prefix is conda's base environment." "Name another folder: sh install.sh DIR"
    elif [ -e "$python" ] && ! ls "$prefix/conda-meta/python-$python_version".* >/dev/null 2>&1; then
        stop "$prefix is not an environment of Python $python_version." "Remove it, or name another folder."
    fi
    missing_packages >"$scratch/explicit.txt"
    [ -s "$scratch/explicit.txt" ] || return 0
    outdated=$(outdated_packages)
    if [ -n "$outdated" ]; then
        # Fetch and check the new ones elsewhere first, so that a failure takes nothing away.
        fetch_packages create "$scratch/trial" --download-only
        # shellcheck disable=SC2086
        "$conda" remove --yes --force --prefix "$prefix" $outdated >&2
    fi
    fetch_packages "$verb" "$prefix"
    [ -z "$(missing_packages)" ] ||
        stop "$conda installed other packages than the locked ones." "Remove $prefix, run \`$conda clean --all\`, and try again."
}

# fetch_packages VERB PREFIX [OPTION]
fetch_packages() {
    "$conda" "$1" --yes --prefix "$2" ${3:+"$3"} --file "$scratch/explicit.txt" >&2 ||
        stop "$conda could not install the locked packages." \
            "A file may be gone, or may no longer have its locked hash: \`envgen verify\` tells." \
            "To use a mirror, set ENVGEN_MIRROR_CONDA."
}

# add_file PATH: writes its input there, in the environment.
add_file() {
    mkdir -p "$prefix/${1%/*}"
    cat >"$prefix/$1"
}

# For the rest of this script, as far as the test of torch depends on it.
activate() {
    export CONDA_PREFIX="$prefix" PATH="${python%/*}:$PATH"
    unset ENVGEN_ADDED
    # shellcheck disable=SC1091
    [ ! -f "$prefix/etc/conda/activate.d/envgen.sh" ] || . "$prefix/etc/conda/activate.d/envgen.sh"
}

# ---- Installing with pip. $python is the environment's own. ----

# The lock is a closed set: nobody's constraints have a say in it, and no copy elsewhere counts.
pip() {
    PIP_CONSTRAINT=/dev/null PIP_USER=0 PYTHONNOUSERSITE=1 PYTHONPATH='' \
        "$python" -m pip --disable-pip-version-check "$@"
}

prepare_pip() {
    index=${ENVGEN_MIRROR_PYPI:-${PIP_INDEX_URL:-${UV_DEFAULT_INDEX:-${UV_INDEX_URL:-}}}}
    [ -z "$index" ] || export PIP_INDEX_URL="$index"
    # Older ones do not know the manylinux_x_y tags; newer ones may not know so old a Python.
    at_least "$(pip --version | awk '{ print $2 }')" 20.3 || pip install --upgrade 'pip>=20.3,<21'
}

# Copies its input with each source's address replaced by this machine's mirror of it.
mirrored() {
    MIRRORS=$mirrors awk '{
        count = split(ENVIRON["MIRRORS"], words, " ")
        for (i = 1; i < count; i += 2) {
            mirror = ENVIRON[words[i]]; sub("/+$", "", mirror); at = index($0, words[i + 1] "/")
            if (mirror != "" && at) { $0 = substr($0, 1, at - 1) mirror substr($0, at + length(words[i + 1])); break }
        }
        print
    }'
}

install_file() {
    file=$1; shift
    mirrored <"$here/$file" >"$scratch/$file"
    # Local paths are relative to the project's folder.
    (cd "$here/../.." && pip install --no-deps "$@" -r "$scratch/$file")
}

# Steps that take long are stamped with what they installed, and not repeated.
is_done() { [ "$(cat "$prefix/.envgen-$1" 2>/dev/null)" = "$2" ] && pip show -q "$1" 2>/dev/null; }
mark_done() { printf '%s\n' "$2" >"$prefix/.envgen-$1"; }

# install_download NAME URL FILENAME SHA256
install_download() {
    if is_done "$1" "$2 $4"; then return 0; fi
    say "Downloading $3"
    URL=$(printf '%s\n' "$2" | mirrored) "$python" - "$scratch/$3" "$4" <<'PYTHON'
import base64, hashlib, netrc, os, shutil, sys, zipfile
from urllib import parse, request

path, expected = sys.argv[1:]
url = parse.urlsplit(os.environ["URL"])
ask = request.Request(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
try:
    login = url.username and (url.username, url.password or "") or netrc.netrc().hosts[url.hostname][::2]
    token = base64.b64encode(parse.unquote(":".join(login)).encode()).decode()
    ask.add_unredirected_header("Authorization", "Basic " + token)
except (OSError, KeyError, netrc.NetrcParseError):
    pass
for attempt in range(3):
    try:
        with request.urlopen(ask, timeout=60) as answer, open(path, "wb") as file:
            shutil.copyfileobj(answer, file)
        problem = None if zipfile.is_zipfile(path) else "what arrived is no wheel"
    except Exception as error:
        problem = error
    if not problem:
        break
else:
    sys.exit("error: Cannot download {}: {}".format(ask.full_url, problem))
digest = hashlib.sha256()
with open(path, "rb") as file:
    for chunk in iter(lambda: file.read(1 << 20), b""):
        digest.update(chunk)
if expected and digest.hexdigest() != expected:
    sys.exit("error: {} has the SHA-256 {}, not the locked one.".format(ask.full_url, digest.hexdigest()))
PYTHON
    pip install --no-deps --force-reinstall "$scratch/$3"
    mark_done "$1" "$2 $4"
}

# fetch_source NAME REPOSITORY TAG
fetch_source() {
    git -c advice.detachedHead=false clone --quiet --depth 1 --recursive --branch "$3" -- \
        "$(printf '%s\n' "$2" | mirrored)" "$scratch/$1"
}

# build_against_torch NAME PIP_ARGUMENT...
build_against_torch() {
    # About 2 GB for each job, or the compiler gets killed.
    jobs=$(awk '/^MemTotal/ { n = int($2 / 2000000); print (n ? n : 1) }' /proc/meminfo 2>/dev/null) || :
    (
        shift
        export MAX_JOBS="${MAX_JOBS:-${jobs:-2}}" PATH="${python%/*}:$PATH:/usr/local/cuda/bin"
        [ "$device" != cuda ] || export FORCE_CUDA=1 TORCH_CUDA_ARCH_LIST="$compile_for"
        # pip's cache may hold a wheel that was built for another torch.
        pip install --no-deps --no-build-isolation --no-cache-dir --force-reinstall "$@"
    ) || stop "$1 could not be built." "\`envgen explain\` looks for the cause in the output above."
}

# install_compiled NAME VERSION REPOSITORY TAG TORCH
install_compiled() {
    if is_done "$1" "$4 $5"; then return 0; fi
    say "Compiling $1 $2, which can take an hour on a small board"
    fetch_source "$1" "$3" "$4"
    (export BUILD_VERSION="$2" && build_against_torch "$1" "$scratch/$1")
    mark_done "$1" "$4 $5"
}

# install_extension NAME STAMP LINE...: lines of a requirements file. With no stamp, always.
install_extension() {
    if [ -n "$2" ] && is_done "$1" "$2"; then return 0; fi
    say "Building $1 against the installed torch"
    (shift 2 && printf '%s\n' "$@") | mirrored >"$scratch/extension.txt"
    (cd "$here/../.." && build_against_torch "$1" --use-pep517 -r "$scratch/extension.txt")
    mark_done "$1" "$2"
}

# try_torch [torchvision]
try_torch() {
    (cd "$scratch" && "$python" - "$device" "$gpu_present" "$@") <<'PYTHON' || stop "torch is installed, but does not work." "\`envgen doctor --prefix $prefix\` looks for the cause."
import sys
import torch

kind, gpu_present = sys.argv[1:3]
if gpu_present and not torch.cuda.is_available():
    sys.exit("This machine has a GPU, but torch cannot use it.")
device = "cuda" if gpu_present or (kind == "rocm" and torch.cuda.is_available()) else "cpu"
device = "xpu" if kind == "xpu" and torch.xpu.is_available() else device
ones = torch.ones(8, 8, device=device)
assert (ones @ ones).sum().item() == 512, "matmul gives a wrong result"
tested = "matmul"
if "torchvision" in sys.argv:
    import torchvision

    boxes = torch.tensor([[0.0, 0, 9, 9], [1, 1, 9, 9]], device=device)
    scores = torch.tensor([0.9, 0.8], device=device)
    assert len(torchvision.ops.nms(boxes, scores, 0.5)) == 1, "nms gives a wrong result"
    tested += " and nms"
print("torch {}: ran {} on {}".format(torch.__version__, tested, device))
PYTHON
}

# ---- The steps ----

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
prefix=${1:-.venv}
case $prefix in
    -*) say "Usage: [CONDA_PROGRAM=...] sh install.sh [DIR]"; exit 2 ;;
    /* | ?:*) ;;
    *) prefix=$PWD/$prefix ;;
esac
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM

check_machine
find_conda
find_channel conda-forge conda-forge "${ENVGEN_MIRROR_CONDA_FORGE:-}"
make_environment
add_file etc/conda/activate.d/envgen.sh <<'TEXT'
# shellcheck shell=sh
# Written by envgen. Source it with the environment active; conda does so from etc/conda/activate.d.
#
# A wheel can load the system's libstdc++, a process holds only one, and conda's packages need
# their own newer one. So that one is loaded first.
if [ -e "${CONDA_PREFIX:-}/lib/libstdc++.so.6" ] && [ -z "${ENVGEN_ADDED:-}" ]; then
    case $CONDA_PREFIX in
        *' '*) # LD_PRELOAD cannot hold a space.
            export ENVGEN_ADDED="$CONDA_PREFIX/lib"
            export LD_LIBRARY_PATH="$ENVGEN_ADDED${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" ;;
        *)
            export ENVGEN_ADDED="$CONDA_PREFIX/lib/libstdc++.so.6"
            export LD_PRELOAD="$ENVGEN_ADDED${LD_PRELOAD:+:$LD_PRELOAD}" ;;
    esac
fi
TEXT
add_file etc/conda/deactivate.d/envgen.sh <<'TEXT'
# shellcheck shell=sh
# Written by envgen. It takes back what activate.d/envgen.sh added, and leaves the rest.
envgen_without() {
    set -- ":$1:"
    case $1 in *":$ENVGEN_ADDED:"*) set -- "${1%%":$ENVGEN_ADDED:"*}:${1#*":$ENVGEN_ADDED:"}" ;; esac
    set -- "${1#:}"
    printf '%s' "${1%:}"
}
case ${ENVGEN_ADDED:-} in
    */lib)
        LD_LIBRARY_PATH=$(envgen_without "${LD_LIBRARY_PATH:-}")
        [ -n "$LD_LIBRARY_PATH" ] || unset LD_LIBRARY_PATH ;;
    ?*)
        LD_PRELOAD=$(envgen_without "${LD_PRELOAD:-}")
        [ -n "$LD_PRELOAD" ] || unset LD_PRELOAD ;;
esac
unset ENVGEN_ADDED
unset -f envgen_without
TEXT
rm -f "$prefix"/lib/python3.12/site-packages/envgen-provided.pth
activate
prepare_pip
install_file requirements.txt --require-hashes
try_torch torchvision
say "Ready. Activate it with: ${conda##*/} activate $(quoted "$prefix")"
